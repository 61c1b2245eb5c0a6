"""Parquet, ORC and Feather files, and tables in memory, through Arrow's datasets."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from messages.errors import UserError
from replay.counts import EMPTY_ROW
from replay.readers.batch import Batch, Column, as_array_if_uniform
from replay.readers.files import Part
from replay.readers.nested import column_at, is_list, paths_of
from replay.readers.wanted import Wanted

FORMATS = {
    "Parquet": ds.ParquetFileFormat(
        coerce_int96_timestamp_unit="ms", pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 20
    ),
    "ORC": ds.OrcFileFormat(),
    "Feather": ds.IpcFileFormat(),
}
_BATCH_ROWS = {"pageview": 65_536, "article": 256}


def read_columnar(part: Part, kind: str, file: pa.NativeFile, wanted: Wanted) -> Iterator[Batch]:
    fragment = FORMATS[kind].make_fragment(file)
    leaves = fragment.metadata.schema if kind == "Parquet" else ()
    # Spark, Hive and Athena write instants so, and Arrow takes them for local times.
    instants = {leaf.path.partition(".")[0] for leaf in leaves if leaf.physical_type == "INT96"}
    return _read(part, fragment, fragment.physical_schema, wanted, instants)


def read_table(table: pa.Table, wanted: Wanted) -> Iterator[Batch]:
    return _read(Part(Path(f"the {wanted.kind} table"), pa.NativeFile), ds.dataset(table), table.schema, wanted)


def _read(
    part: Part, source: ds.Fragment | ds.Dataset, schema: pa.Schema, wanted: Wanted, instants: Collection[str] = ()
) -> Iterator[Batch]:
    selection = wanted.select(part, schema.names, paths_of(schema))
    batch_rows = _BATCH_ROWS.get(wanted.kind, 4096)
    if any(schema.field(name).type.num_fields for name in selection.columns):
        batch_rows = min(batch_rows, 2048)
    projection = {name: ds.field(name) for name in selection.columns}
    for rows in source.to_batches(columns=projection, batch_size=batch_rows, batch_readahead=1, use_threads=False):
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
