"""Whole columns converted at once, where every value is plain.

Each function returns None at the least doubt. The column then goes value by value through `messages.parsing.values` and
`messages.parsing.times`, which are the rules; these are only their shortcuts.
"""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from messages.parsing.times import EPOCH_UNITS, IN_UTC, TICKS_A_SECOND, TimeReader
from messages.parsing.values import (
    MAX_ENGAGED_S,
    MAX_FRACTION,
    MAX_ID_LENGTH,
    NO_ID,
    fraction_scale,
    holds_milliseconds,
    units_a_second,
)
from messages.urls import ADDRESS_STARTS

_QUARTER_HOUR_MS = 900_000
_PLAIN_TIMES_MS = (3 * 10**11, 10**13)  # no date's digits are between them
_USUAL_PATTERNS = ("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%a, %d %b %Y %H:%M:%S GMT")
_NO_ID = pa.array(["", *NO_ID])


def plain_ids(column: pa.Array, name: str, no_id: pa.Array | None = None) -> pa.Array | None:
    if pa.types.is_decimal(column.type):
        column = _cast(column, pa.decimal128(38, 0))
        return None if column is None else column.cast(pa.string())
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    ids = _checked_text(column)
    if ids is None or not _within(lengths := pc.binary_length(ids), 0, MAX_ID_LENGTH):
        return None
    is_none = pc.equal(lengths, 0) if no_id is None else pc.is_in(ids, no_id)
    return pc.if_else(is_none, None, ids) if is_none.true_count else ids


def plain_references(column: pa.Array, name: str) -> pa.Array | None:
    return plain_ids(column, name, _NO_ID)


def plain_article_ids(column: pa.Array, name: str) -> pa.Array | None:
    ids = plain_references(column, name)
    return None if ids is None or any(pc.starts_with(ids, start).true_count for start in ADDRESS_STARTS) else ids


def plain_labels(column: pa.Array, name: str) -> pa.Array | None:
    text = _checked_text(column)
    return plain_ids(column if text is None else pc.utf8_slice_codeunits(text, 0, MAX_ID_LENGTH), name)


def plain_flags(column: pa.Array, name: str) -> pa.Array | None:
    if pa.types.is_integer(column.type) and _within(column, 0, 1):
        return column.cast(pa.bool_())
    if _is_text(column):
        return _cast(pc.if_else(pc.equal(column, ""), None, column), pa.bool_())
    return column if pa.types.is_boolean(column.type) else None


def plain_fractions(column: pa.Array, name: str) -> pa.Array | None:
    numbers = _plain_numbers(column, MAX_FRACTION * fraction_scale(name))
    if numbers is None:
        return None
    return pc.min_element_wise(pc.divide(numbers, float(fraction_scale(name))), 1.0, skip_nulls=False)


def plain_seconds(column: pa.Array, name: str) -> pa.Array | None:
    numbers = _plain_numbers(column, MAX_ENGAGED_S * units_a_second(name))
    return None if numbers is None else pc.divide(numbers, float(units_a_second(name)))


def plain_times(column: pa.Array, name: str, times: TimeReader) -> pa.Array | None:
    zone = times.zone
    if (written := _by_pattern(column, name, times)) is not None:
        column = written
    elif times.format and not pa.types.is_timestamp(column.type):
        return None
    elif pa.types.is_decimal(column.type):
        column = _cast(column, pa.int64())
    elif _is_text(column):
        if pc.ends_with(column[:16], " UTC").true_count:  # as BigQuery writes them
            column = pc.replace_substring(column, " UTC", "Z")
        kinds = (pa.int64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns"))
        column = next((cast for kind in kinds if (cast := _cast(column, kind)) is not None), None)
    if column is None or column.null_count == len(column):
        return None
    if pa.types.is_timestamp(column.type):
        per_second = TICKS_A_SECOND[column.type.unit]
    elif column.type in (pa.int64(), pa.int32()):
        fitting = [unit for start, end, unit in EPOCH_UNITS if _within(column, start, end - 1)]
        per_second = 1000 if holds_milliseconds(name) else fitting[0] if fitting else 0
    else:
        return None
    numbers = column.cast(pa.int64())
    if not per_second or not _within(numbers, *(ms * per_second // 1000 for ms in _PLAIN_TIMES_MS)):
        return None
    ticks = numbers.fill_null(pc.min(numbers)).to_numpy()
    ms = ticks * 1000 if per_second == 1 else ticks // (per_second // 1000)
    if pa.types.is_timestamp(column.type) and column.type.tz is None and zone.key != "UTC":
        quarters, which = np.unique(ms // _QUARTER_HOUR_MS, return_inverse=True)
        ms = ms - np.array([_offset_ms(quarter, zone) for quarter in quarters.tolist()])[which]
    return pa.array(ms, mask=column.is_null().to_numpy(zero_copy_only=False))


def _by_pattern(column: pa.Array, name: str, times: TimeReader) -> pa.Array | None:
    """Only if writing the times out again gives the same text, as Arrow takes 30 February for a day in March."""
    if holds_milliseconds(name) or not (_is_text(column) or pa.types.is_integer(column.type)):
        return None

    def parsed(cells: pa.Array, pattern: str) -> pa.Array | None:
        text = cells.cast(pa.string())
        moments = pc.strptime(text, pattern, "s", error_is_null=True)
        return moments if moments.null_count == text.null_count and pc.strftime(moments, pattern) == text else None

    for pattern in [times.format] if times.format else _USUAL_PATTERNS:
        fits_at_first = "%" in pattern and "%Z" not in pattern and parsed(column[:16], pattern) is not None
        if fits_at_first and (moments := parsed(column, pattern)) is not None:
            return moments.cast(pa.timestamp("s", "UTC")) if IN_UTC.search(pattern) else moments
    return None


@lru_cache(maxsize=100_000)
def _offset_ms(local_quarter_hour: int, zone: ZoneInfo) -> int:
    local = datetime(1970, 1, 1) + timedelta(minutes=15 * local_quarter_hour)
    return (zone.utcoffset(local) or timedelta()) // timedelta(milliseconds=1)


def _plain_numbers(column: pa.Array, largest: float) -> pa.Array | None:
    if _is_text(column):
        column = pc.replace_substring(column, ",", ".")
        if pc.any(pc.match_substring(column, "n", ignore_case=True)).as_py():
            return None  # Arrow would read "nan" as a number
    elif not (pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64())):
        return None
    numbers = _cast(column, pa.float64())
    if numbers is None:
        return None
    numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    return numbers if _within(numbers, 0, largest) else None


def _checked_text(column: pa.Array) -> pa.Array | None:
    """By way of bytes, which checks the UTF-8."""
    return _cast(column.cast(pa.large_binary()), pa.string()) if _is_text(column) else None


def _is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        column[:16].cast(kind)  # Arrow goes on to the end after a failure, slowly
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def _within(numbers: pa.Array, lowest: float, highest: float) -> bool:
    extremes = pc.min_max(numbers).as_py()
    return extremes["min"] is None or bool(lowest <= extremes["min"] and extremes["max"] <= highest)
