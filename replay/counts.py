"""What was read from a log, and what was left out."""

from collections.abc import Iterable
from itertools import islice

import msgspec

EXAMPLES_KEPT = 3

# Reasons to skip a row that are no fault in the log.
NO_ARTICLE = "no article (a front page)"
EMPTY_ROW = "empty row"
REPEATED_ROW = "repeats another row"
REPEATED_HEADER = "repeats the header"
HARMLESS = (NO_ARTICLE, EMPTY_ROW, REPEATED_ROW, REPEATED_HEADER)


class Occurrences(msgspec.Struct):
    count: int = 0
    examples: list[str] = []


class TableCounts(msgspec.Struct):
    """`rows` is `accepted` plus everything `skipped`. A row with an ignored value is accepted without that value."""

    files: int = 0
    ignored_files: list[str] = []
    empty_files: list[str] = []
    columns: dict[str, list[str]] = {}
    unused_columns: list[str] = []
    rows: int = 0
    accepted: int = 0
    skipped: dict[str, Occurrences] = {}
    ignored_values: dict[str, Occurrences] = {}

    def skip(self, reason: str, count: int, examples: Iterable[str]) -> None:
        _add(self.skipped, reason, count, examples)

    def ignore_values(self, reason: str, count: int, examples: Iterable[str]) -> None:
        _add(self.ignored_values, reason, count, examples)

    def note_columns(self, names: Iterable[str], matches: dict[str, str]) -> None:
        for field, name in matches.items():
            if name not in self.columns.setdefault(field, []):
                self.columns[field].append(name)
        known = {*matches.values(), *self.unused_columns}
        self.unused_columns += [name for name in names if name and name not in known]


class LogCounts(msgspec.Struct):
    pageviews: TableCounts = msgspec.field(default_factory=TableCounts)
    articles: TableCounts = msgspec.field(default_factory=TableCounts)
    impressions: TableCounts = msgspec.field(default_factory=TableCounts)
    conversions: TableCounts = msgspec.field(default_factory=TableCounts)
    first_pageview_ms: int | None = None
    last_pageview_ms: int | None = None
    readers: int = 0
    readers_estimated: bool = False
    articles_read: int = 0
    articles_without_record: int = 0
    articles_without_publish_time: int = 0


def _add(by_reason: dict[str, Occurrences], reason: str, count: int, examples: Iterable[str]) -> None:
    if count:
        found = by_reason.setdefault(reason, Occurrences())
        found.count += count
        found.examples += islice(examples, EXAMPLES_KEPT - len(found.examples))
