"""Batches of rows to tables of valid pageviews."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from messages.errors import UserError
from messages.page_events import Skip
from messages.parsing.layout import PageviewLayout
from messages.parsing.pageviews import MAX_AHEAD_MS
from messages.parsing.settings import TIME_UNITS, InputSettings
from messages.parsing.values import Rejected, to_flag, to_fraction, to_id, to_label, to_reference, to_seconds
from messages.parsing.written_times import AmbiguousDate
from replay.counts import EMPTY_ROW, TableCounts
from replay.pages import Pages
from replay.readers.absurd_times import YEAR_MS, AbsurdTimes
from replay.readers.batch import Batch, Mask, as_array_if_uniform, distinct_values
from replay.readers.nested import is_no_reader
from replay.readers.plain_columns import (
    plain_article_ids,
    plain_flags,
    plain_fractions,
    plain_ids,
    plain_labels,
    plain_references,
    plain_seconds,
    plain_times,
)
from replay.readers.tracker_events import EventSorter
from replay.readers.wanted import Wanted

REQUIRED = ("user_id", "article_id", "timestamp")
# In the order of `Pageview`'s fields.
SCHEMA = pa.schema(
    {
        "user_id": pa.string(),
        "article_id": pa.string(),
        "timestamp": pa.int64(),
        "publisher_id": pa.string(),
        "portal_id": pa.string(),
        "fraction_read": pa.float64(),
        "engaged_s": pa.float64(),
        "recommendation_id": pa.string(),
        "device": pa.string(),
        "referrer": pa.string(),
        "region": pa.string(),
        "is_subscriber": pa.bool_(),
    }
)

IS_PING = "is_ping"  # a further column, where the settings say what pings are
_EARLIEST_PLAUSIBLE_MS = 788_918_400_000  # 1995


class _Rule(NamedTuple):
    whole_column: Callable[[pa.Array, str], pa.Array | None]
    one_value: Callable[[object, str], object]


class _Converted(NamedTuple):
    values: pa.Array
    rejected: dict[str, Mask]

    def missing(self) -> Mask:
        absent = _mask(self.values.is_null())
        for mask in self.rejected.values():
            absent = absent & ~mask
        return absent


class PageviewChecker:
    def __init__(self, settings: InputSettings, pages: Pages, wall_ms: int, counts: TableCounts) -> None:
        layout = PageviewLayout(settings)
        self._events = EventSorter(layout, settings, counts)
        self.wanted = Wanted("pageview", layout.columns, REQUIRED, counts, self._events.filters, layout.header)
        self._rules = dict.fromkeys(SCHEMA.names, _Rule(plain_references, to_reference)) | {
            "user_id": _Rule(plain_ids, to_id),
            "article_id": _Rule(plain_article_ids, pages.by_id),
            "url": _Rule(lambda *_: None, pages.by_url),
            "timestamp": _Rule(partial(plain_times, times=layout.times), layout.times.to_ms),
            "fraction_read": _Rule(plain_fractions, to_fraction),
            "engaged_s": _Rule(plain_seconds, to_seconds),
            **dict.fromkeys(("device", "referrer", "region"), _Rule(plain_labels, to_label)),
            "is_subscriber": _Rule(plain_flags, to_flag),
        }
        self._has_articles = pages.has_articles
        self._has_pings = bool(layout.of_pings)
        self._has_unit = settings.time_format in TIME_UNITS
        self._wall_ms = wall_ms
        self._absurd = AbsurdTimes()
        self._counts = counts

    def check(self, batch: Batch) -> pa.Table:
        batch, is_ping = self._events.pageviews_and_pings(batch)
        converted = {field: self._convert(batch, field) for field in SCHEMA.names}
        converted["article_id"] = self._with_urls(batch, converted["article_id"])
        kept = np.ones(batch.size, bool)
        for reason, mask in self._reasons_to_skip(batch, converted):
            rows = np.flatnonzero(mask & kept & ~is_ping)
            self._counts.skip(reason, len(rows), batch.examples(rows))
            kept &= ~mask
        for field in SCHEMA.names[len(REQUIRED) :]:
            for reason, mask in converted[field].rejected.items():
                rows = np.flatnonzero(mask & kept & ~is_ping)
                self._counts.ignore_values(reason, len(rows), batch.examples(rows))
        table = pa.table([column.values for column in converted.values()], schema=SCHEMA)
        if self._has_pings:
            table = table.append_column(IS_PING, pa.array(is_ping))
        return table if kept.all() else table.filter(kept)

    def finish(self) -> None:
        self._absurd.refuse_if_most()
        self._events.check_filters(self.wanted)
        self.wanted.check_usable()

    def _with_urls(self, batch: Batch, by_id: _Converted) -> _Converted:
        """In a log that has ids, a page without one becomes no article of its own."""
        has_ids = "article_id" in batch.columns or "article_id" in self.wanted.columns.mapping
        if "url" not in batch.columns or (has_ids and not self._has_articles) or not (open_ := by_id.missing()).any():
            return by_id
        by_url = self._convert(batch.filter(open_), "url")
        for reason, mask in by_url.rejected.items():
            by_id.rejected.setdefault(reason, np.zeros(batch.size, bool))[open_] |= mask
        return _Converted(pc.replace_with_mask(by_id.values, open_, by_url.values), by_id.rejected)

    def _reasons_to_skip(self, batch: Batch, converted: dict[str, _Converted]) -> list[tuple[str, Mask]]:
        """A row is counted under the first that applies."""
        user, article, time = (converted[field] for field in REQUIRED)
        user_name, _, time_name = (batch.names.get(field, field) for field in REQUIRED)
        times_ms, is_timed = time.values.fill_null(0).to_numpy(), ~_mask(time.values.is_null())
        is_early = is_timed & (times_ms < _EARLIEST_PLAUSIBLE_MS) & (not self._has_unit)
        if time_name == "timestamp_ms":  # a made-up log may count from 0
            is_early &= times_ms >= YEAR_MS
        self._absurd.note(batch, "timestamp", times_ms, is_early | (times_ms > self._wall_ms + YEAR_MS))
        return [
            (EMPTY_ROW, user.missing() & article.missing() & time.missing()),
            (Skip.NO_ARTICLE, article.missing()),
            *article.rejected.items(),
            *user.rejected.items(),
            *time.rejected.items(),
            (f"{user_name} is missing", user.missing()),
            (Skip.NO_READER, _mask(is_no_reader(user.values))),
            (f"{time_name} is missing", time.missing()),
            (f"{time_name} is before 1970", times_ms < 0),
            (f"{time_name} is before 1995", is_early),
            (f"{time_name} is more than five minutes in the future", times_ms > self._wall_ms + MAX_AHEAD_MS),
        ]

    def _convert(self, batch: Batch, field: str) -> _Converted:
        kind = SCHEMA.field(field).type if field in SCHEMA.names else pa.string()
        if field not in batch.columns:
            return _Converted(pa.nulls(batch.size, kind), {})
        column, name, rule = as_array_if_uniform(batch.columns[field]), batch.names[field], self._rules[field]
        if not isinstance(column, list) and (plain := rule.whole_column(column, name)) is not None:
            return _Converted(plain, {})
        distinct, indices = distinct_values(column)
        values: list[object] = []
        rejected: dict[str, Mask] = defaultdict(lambda: np.zeros(len(distinct), bool))
        for index, value in enumerate(distinct):
            try:
                values.append(rule.one_value(value, name))
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                values.append(None)
                rejected[rejection.cause][index] = True
        return _Converted(
            pa.array(values, kind).take(indices), {cause: mask[indices] for cause, mask in rejected.items()}
        )


def _mask(flags: pa.Array) -> Mask:
    mask: Mask = flags.to_numpy(zero_copy_only=False)
    return mask
