"""What was read from a log, and what was left out."""

import shlex
from collections.abc import Iterable
from itertools import islice

import msgspec

from messages.page_events import Skip
from messages.parsing.unused import UnusedFields

EXAMPLES_KEPT = 3

# Reasons to skip a row that are no fault in the log.
EMPTY_ROW = "empty row"
REPEATED_ROW = "repeats another row"
REPEATED_HEADER = "repeats the header"
HARMLESS = (*Skip, EMPTY_ROW, REPEATED_ROW, REPEATED_HEADER)
SUSPICIOUS = (Skip.UNKNOWN_URL, Skip.NO_READER)  # harmless for some rows, but not for all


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
    suggested_columns: dict[str, str] = {}  # for fields that have none
    suggested_tracker: str | None = None
    rows: int = 0
    accepted: int = 0
    skipped: dict[str, Occurrences] = {}
    ignored_values: dict[str, Occurrences] = {}

    def skip(self, reason: str, count: int, examples: Iterable[str]) -> None:
        _add(self.skipped, str(reason), count, examples)

    def skipped_as(self, *reasons: str) -> int:
        return sum(found.count for reason, found in self.skipped.items() if reason in reasons)

    def ignore_values(self, reason: str, count: int, examples: Iterable[str]) -> None:
        _add(self.ignored_values, reason, count, examples)

    @property
    def unused(self) -> UnusedFields:
        return UnusedFields(self.unused_columns, self.suggested_columns, self.suggested_tracker)

    def note_column(self, field: str, name: str) -> None:
        if name not in self.columns.setdefault(field, []):
            self.columns[field].append(name)
        self.suggested_columns.pop(field, None)

    def note_unused(self, unused: UnusedFields) -> None:
        self.unused_columns, suggested, self.suggested_tracker = msgspec.structs.astuple(self.unused | unused)
        self.suggested_columns = {field: name for field, name in suggested.items() if field not in self.columns}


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


def as_options(kind: str, unused: UnusedFields) -> str:
    if unused.suggested_tracker:
        return f"--tracker {unused.suggested_tracker}"
    option = f"--{kind}-column " if kind in ("pageview", "article") else f"input.{kind}_columns."
    return printable(" ".join(option + shlex.quote("=".join(pair)) for pair in unused.suggested_columns.items()))


def printable(text: str) -> str:
    """Control characters are escaped, so that a row stays on its line and cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _add(by_reason: dict[str, Occurrences], reason: str, count: int, examples: Iterable[str]) -> None:
    if count:
        found = by_reason.setdefault(reason, Occurrences())
        found.count += count
        found.examples += islice(examples, EXAMPLES_KEPT - len(found.examples))
