"""Lists that another recommender made for the same pageviews, to be scored beside nextread's."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from messages.errors import UserError
from messages.events import Pageview, stable_key
from messages.parsing.columns import InputSettings
from messages.parsing.parser import Parser, decode_object
from messages.parsing.values import Rejected, to_id
from ranking.candidates import LIST_LENGTH

_PADDING = (0,) * LIST_LENGTH


class OwnLists:
    def __init__(self, name: str, source: Path | pa.Table, settings: InputSettings) -> None:
        """A row names its pageview as the log does, and has `items`: ids, or objects with an `article_id`."""
        self.matched = 0
        self._lists: dict[tuple[str, str, int], tuple[int, ...]] = {}
        parser, wall_ms = Parser(settings), time.time_ns() // 1_000_000
        try:
            for row in _rows(source):
                if view := parser.pageview_from(row, wall_ms):
                    self._lists.setdefault((view.user_id, view.article_id, view.timestamp_ms), _keys(row.get("items")))
        except (Rejected, OSError, pa.ArrowException) as error:
            raise UserError(f"Cannot read the lists of {name} after {len(self._lists):,} of them: {error}") from error

    def of(self, view: Pageview) -> tuple[int, ...]:
        """The keys of its first ten, padded with 0. A pageview without a list gets an empty one."""
        found = self._lists.get((view.user_id, view.article_id, view.timestamp_ms))
        self.matched += found is not None
        return found or _PADDING


def _rows(source: Path | pa.Table) -> Iterator[Mapping[str, Any]]:
    if isinstance(source, Path) and source.suffix.lower() != ".parquet":
        with source.open(encoding="utf-8-sig", errors="surrogateescape") as lines:
            yield from (decode_object(line) for line in lines if line.strip())
    else:
        for batch in pq.ParquetFile(source).iter_batches() if isinstance(source, Path) else source.to_batches(65_536):
            yield from batch.to_pylist()


def _keys(items: object) -> tuple[int, ...]:
    if not isinstance(items, list):
        raise Rejected("items is not a list", items)
    ids = [to_id(item.get("article_id") if isinstance(item, dict) else item, "an item") for item in items[:LIST_LENGTH]]
    return (*(stable_key(name) if name else 0 for name in ids), *_PADDING)[:LIST_LENGTH]
