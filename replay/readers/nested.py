"""Paths and fallbacks over whole columns: the shortcuts of `value_at` and `or_else`, which are the rules."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from messages.parsing.paths import TYPED_VALUES, Steps, value_at
from messages.parsing.values import NO_READER, SITE_ALONE, or_else
from replay.readers.batch import Column, python_values

_NO_READER = pa.array(sorted(NO_READER))


def is_no_reader(ids: pa.Array) -> pa.Array:
    return pc.is_in(ids, _NO_READER)


def is_list(column: Column) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray)


def paths_of(fields: Iterable[pa.Field]) -> Iterator[str]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}.{path}" for path in paths_of(field.type))
        else:
            yield field.name


def column_at(column: Column, steps: Steps) -> Column:
    if not steps:
        return _plain(column)
    if isinstance(column, pa.StructArray):
        index = column.type.get_field_index(steps[0])
        return pa.nulls(len(column)) if index < 0 else column_at(pc.struct_field(column, [index]), steps[1:])
    if isinstance(column, pa.MapArray):
        column = column.cast(pa.list_(pa.struct({"key": column.type.key_type, "value": column.type.item_type})))
    if is_list(column) and not steps[0].isdecimal() and _holds_entries(column.type.value_type):
        return column_at(_entries_under(steps[0], column), steps[1:])
    return [value_at(value, steps) for value in python_values(column)]


def column_or_else(column: Column, other: Column) -> Column:
    if isinstance(column, list) or isinstance(other, list) or column.type != other.type:
        return list(map(or_else, python_values(column), python_values(other), strict=True))
    if column.type not in (pa.string(), pa.large_string()):
        return pc.coalesce(column, other)
    says_nothing = pc.or_(is_no_reader(column), pc.match_substring_regex(column, SITE_ALONE)).fill_null(True)
    return pc.if_else(pc.and_(says_nothing, pc.not_equal(other, "").fill_null(False)), other, column)


def _plain(column: Column) -> Column:
    if isinstance(column, pa.DictionaryArray):
        column = column.dictionary_decode()
    return column.cast(pa.large_string()) if isinstance(column, pa.StringViewArray) else column  # as Polars has it


def _holds_entries(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {"key", "value"} <= set(kind.names)


def _entries_under(key: str, lists: pa.Array) -> pa.Array:
    entries = lists.flatten()
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0))
    hits = np.flatnonzero(pc.equal(pc.struct_field(entries, "key").cast(pa.string()), key).fill_null(False))
    first_hits = np.full(len(lists), -1)
    first_hits[rows[hits][::-1]] = hits[::-1]
    values = pc.struct_field(entries, "value").take(pa.array(first_hits, mask=first_hits < 0))
    typed = [name for name in TYPED_VALUES if pa.types.is_struct(values.type) and name in values.type.names]
    return pc.coalesce(*(pc.struct_field(values, name).cast(pa.string()) for name in typed)) if typed else values
