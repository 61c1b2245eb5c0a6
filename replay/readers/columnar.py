"""Parquet, ORC and Feather files, and tables in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from messages.errors import UserError
from replay.counts import EMPTY_ROW
from replay.readers.batch import Batch, Column, as_array_if_uniform
from replay.readers.files import Part
from replay.readers.nested import column_at, is_list, paths_of
from replay.readers.wanted import Wanted

FORMATS = ("Parquet", "ORC", "Feather")
_BATCH_ROWS = {"pageview": 65_536, "article": 256}
_NESTED_BATCH_ROWS = 2048


def read_columnar(part: Part, kind: str, file: pa.NativeFile, wanted: Wanted) -> Iterator[Batch]:
    if kind != "Parquet":
        fragment = (ds.OrcFileFormat() if kind == "ORC" else ds.IpcFileFormat()).make_fragment(file)
        return _read(part, fragment.physical_schema, partial(_scan, fragment), wanted)
    # Not as a dataset, whose scan reads a large Parquet file ahead without limit.
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="ms")
    # Spark, Hive and Athena write instants so, and Arrow takes them for local times.
    instants = {leaf.path.partition(".")[0] for leaf in parquet.schema if leaf.physical_type == "INT96"}
    return _read(part, parquet.schema_arrow, partial(parquet.iter_batches, use_threads=False), wanted, instants)


def read_table(name: Path, table: pa.Table, wanted: Wanted) -> Iterator[Batch]:
    return _read(Part(name, pa.NativeFile), table.schema, partial(_scan, ds.dataset(table)), wanted)


def _scan(source: ds.Fragment | ds.Dataset, size: int, columns: list[str]) -> Any:
    return source.to_batches(
        columns={name: ds.field(name) for name in columns}, batch_size=size, batch_readahead=1, use_threads=False
    )


def _read(
    part: Part,
    schema: pa.Schema,
    batches: Callable[..., Iterable[pa.RecordBatch]],
    wanted: Wanted,
    instants: Collection[str] = (),
) -> Iterator[Batch]:
    selection = wanted.select(part, schema.names, paths_of(schema))
    batch_rows = _BATCH_ROWS.get(wanted.kind, 4096)
    if any(schema.field(name).type.num_fields for name in selection.columns):
        batch_rows = min(batch_rows, _NESTED_BATCH_ROWS)
    for rows in batches(batch_rows, columns=selection.columns):
        batch = selection.batch(rows.num_rows, rows.column)
        if is_list(batch.columns.get("timestamp")):
            batch = _one_row_each(batch, wanted)
        for field, column in batch.columns.items():
            if field.endswith("_id"):
                batch.columns[field] = _as_text_if_binary(column)
            elif isinstance(column, pa.TimestampArray) and selection.match[field][0].column in instants:
                batch.columns[field] = column.cast(pa.timestamp(column.type.unit, "UTC"))
        yield batch


def _as_text_if_binary(ids: Column) -> Column:
    """A UUID is written as usual, and bytes that are not UTF-8, such as a hash, in hexadecimal."""
    if isinstance(ids, pa.UuidArray):
        return as_array_if_uniform([value and str(value) for value in ids.to_pylist()])
    if type(ids) not in (pa.BinaryArray, pa.LargeBinaryArray, pa.BinaryViewArray, pa.FixedSizeBinaryArray):
        return ids
    with suppress(pa.ArrowInvalid):
        return ids.cast(pa.large_binary()).cast(pa.large_string())
    return pa.array([value and _text_or_hex(value) for value in ids.to_pylist()], pa.string())


def _text_or_hex(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def _one_row_each(batch: Batch, wanted: Wanted) -> Batch:
    """A history file has a row for each reader, with their pageviews in parallel lists."""
    columns = {
        field: pa.array(column) if isinstance(column, list) else column for field, column in batch.columns.items()
    }
    lengths = pc.list_value_length(columns["timestamp"]).fill_null(0).cast(pa.int64())
    for field, column in columns.items():
        if is_list(column) and pc.list_value_length(column).fill_null(0).cast(pa.int64()) != lengths:
            raise UserError(f"in {batch.path} the lists of {field} and of timestamp differ in length")
    for _ in range(lengths.to_pylist().count(0)):
        wanted.skip_unreadable(batch.path, EMPTY_ROW, "a reader with an empty list of pageviews")
    readers = pc.list_parent_indices(columns["timestamp"])
    flat = {
        field: column_at(column.flatten(), ()) if is_list(column) else column.take(readers)
        for field, column in columns.items()
    }
    return Batch(batch.path, len(readers), batch.names, flat)
