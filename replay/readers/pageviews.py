"""Batches of rows to tables of valid pageviews."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from messages.errors import UserError
from messages.parsing.columns import InputSettings
from messages.parsing.parser import MAX_AHEAD_MS
from messages.parsing.times import AmbiguousDate, TimeReader
from messages.parsing.values import Rejected, to_flag, to_fraction, to_id, to_label, to_seconds
from replay.counts import EMPTY_ROW, NO_ARTICLE, TableCounts
from replay.readers.batch import Batch, python_values
from replay.readers.plain_columns import (
    plain_flags,
    plain_fractions,
    plain_ids,
    plain_labels,
    plain_seconds,
    plain_times,
)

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

Mask = npt.NDArray[np.bool_]


class _Rule(NamedTuple):
    whole_column: Callable[[pa.Array, str], pa.Array | None]
    one_value: Callable[[object, str], object]


class _Converted(NamedTuple):
    values: pa.Array
    rejected: dict[str, Mask]

    def missing(self) -> Mask:
        absent: Mask = self.values.is_null().to_numpy(zero_copy_only=False)
        for mask in self.rejected.values():
            absent = absent & ~mask
        return absent


class PageviewChecker:
    def __init__(self, settings: InputSettings, wall_ms: int, counts: TableCounts) -> None:
        times = TimeReader(settings)
        self._rules = dict.fromkeys(SCHEMA.names, _Rule(plain_ids, to_id)) | {
            "timestamp": _Rule(partial(plain_times, zone=times.zone), times.to_ms),
            "fraction_read": _Rule(plain_fractions, to_fraction),
            "engaged_s": _Rule(plain_seconds, to_seconds),
            **dict.fromkeys(("device", "referrer", "region"), _Rule(plain_labels, to_label)),
            "is_subscriber": _Rule(plain_flags, to_flag),
        }
        self._latest_ms = wall_ms + MAX_AHEAD_MS
        self._counts = counts

    def check(self, batch: Batch) -> pa.Table:
        converted = {field: self._convert(batch, field) for field in SCHEMA.names}
        kept = np.ones(batch.size, bool)
        for reason, mask in self._reasons_to_skip(batch, converted):
            rows = np.flatnonzero(mask & kept)
            self._counts.skip(reason, len(rows), batch.examples(rows))
            kept[rows] = False
        for field in SCHEMA.names[len(REQUIRED) :]:
            for reason, mask in converted[field].rejected.items():
                rows = np.flatnonzero(mask & kept)
                self._counts.ignore_values(reason, len(rows), batch.examples(rows))
        return pa.table([column.values for column in converted.values()], schema=SCHEMA).filter(kept)

    def _reasons_to_skip(self, batch: Batch, converted: dict[str, _Converted]) -> list[tuple[str, Mask]]:
        """A row is counted under the first that applies."""
        user, article, time = (converted[field] for field in REQUIRED)
        user_name, _, time_name = (batch.names.get(field, field) for field in REQUIRED)
        times_ms = time.values.fill_null(0).to_numpy()
        return [
            (EMPTY_ROW, user.missing() & article.missing() & time.missing()),
            (NO_ARTICLE, article.missing()),
            *article.rejected.items(),
            *user.rejected.items(),
            *time.rejected.items(),
            (f"{user_name} is missing", user.missing()),
            (f"{time_name} is missing", time.missing()),
            (f"{time_name} is before 1970", times_ms < 0),
            (f"{time_name} is more than five minutes in the future", times_ms > self._latest_ms),
        ]

    def _convert(self, batch: Batch, field: str) -> _Converted:
        kind = SCHEMA.field(field).type
        if field not in batch.columns:
            return _Converted(pa.nulls(batch.size, kind), {})
        column, name, rule = batch.columns[field], batch.names[field], self._rules[field]
        if not isinstance(column, list) and (plain := rule.whole_column(column, name)) is not None:
            return _Converted(plain, {})
        values: list[object] = []
        rejected: dict[str, Mask] = defaultdict(lambda: np.zeros(batch.size, bool))
        for row, value in enumerate(python_values(column)):
            try:
                values.append(rule.one_value(value, name))
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                values.append(None)
                rejected[rejection.cause][row] = True
        return _Converted(pa.array(values, kind), rejected)
