"""Lists that another recommender made for the same pageviews, to be scored beside nextread's."""

import time
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from messages.errors import UserError
from messages.events import Pageview, stable_key
from messages.page_events import PageEvent, Skip
from messages.parsing.columns import PAGEVIEW_FIELDS, Columns
from messages.parsing.parser import Parser
from messages.parsing.settings import InputSettings
from messages.parsing.values import Rejected
from ranking.sources.protocol import LIST_LENGTH
from replay.counts import HARMLESS, TableCounts
from replay.pages import Pages
from replay.readers.batch import Batch, python_values
from replay.readers.files import FilesOrTable, find_parts
from replay.readers.formats import read_files
from replay.readers.pageviews import REQUIRED
from replay.readers.wanted import Wanted

_PADDING = (0,) * LIST_LENGTH


class OwnLists:
    def __init__(self, name: str, source: FilesOrTable, settings: InputSettings, pages: Pages) -> None:
        """A row names its pageview as the log does, and has `items`: ids, or objects with an `article_id`."""
        self.matched = 0
        self._lists: dict[tuple[str, str, int], tuple[int, ...]] = {}
        parser, wall_ms = Parser(replace(settings, tracker=None, only={}, pings={})), time.time_ns() // 1_000_000
        try:
            for row, items in _rows(source, settings):
                if not isinstance(parsed := parser.pageview_from(row, wall_ms), Skip):
                    view = parsed.view if isinstance(parsed, PageEvent) else parsed
                    article_id = pages.by_id(view.article_id, "article_id") or ""
                    self._lists.setdefault((view.user_id, article_id, view.timestamp_ms), _keys(items, pages))
        except (Rejected, UserError) as error:
            where = f" after {len(self._lists):,} of them" if self._lists else ""
            raise UserError(f"Cannot read the lists of {name}{where}: {error}") from error

    def of(self, view: Pageview) -> tuple[int, ...]:
        """The keys of its first ten, padded with 0. A pageview without a list gets an empty one."""
        found = self._lists.get((view.user_id, view.article_id, view.timestamp_ms))
        self.matched += found is not None
        return found or _PADDING


def _rows(source: FilesOrTable, settings: InputSettings) -> Iterator[tuple[dict[str, Any], object]]:
    """Each row's pageview and items. None may be skipped, as it would count as a miss."""
    columns = Columns(PAGEVIEW_FIELDS | {"items": ("items",)}, settings.pageview_columns)
    wanted = Wanted("pageview", columns, REQUIRED, TableCounts())
    for batch in read_files(find_parts(source)[0], wanted, settings, lambda: None):
        naming = {field: column for field, column in batch.columns.items() if field in (*REQUIRED, "url")}
        items = python_values(batch.columns.get("items", [None] * batch.size))
        yield from zip(Batch(batch.path, batch.size, batch.names, naming).rows(), items, strict=False)
    if faults := [reason for reason in wanted.counts.skipped if reason not in HARMLESS]:
        raise UserError(f"{faults[0]}, as in {wanted.counts.skipped[faults[0]].examples[0]}")


def _keys(items: object, pages: Pages) -> tuple[int, ...]:
    if not isinstance(items, list):
        raise Rejected("items is not a list, as in JSON Lines or Parquet", items)
    ids = [
        pages.by_id(item.get("article_id") if isinstance(item, dict) else item, "an item")
        for item in items[:LIST_LENGTH]
    ]
    return (*(stable_key(name) if name else 0 for name in ids), *_PADDING)[:LIST_LENGTH]
