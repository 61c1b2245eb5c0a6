"""Parquet files, and tables in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from messages.errors import UserError
from replay.counts import EMPTY_ROW
from replay.readers.batch import Batch, Wanted

_BATCH_ROWS = {"pageview": 65_536, "article": 256}


def read_parquet(path: Path, file: pa.NativeFile, wanted: Wanted) -> Iterator[Batch]:
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return _read(path, parquet.schema_arrow, partial(parquet.iter_batches, use_threads=False), wanted)


def read_table(table: pa.Table, wanted: Wanted) -> Iterator[Batch]:
    def batches(size: int, columns: list[str]) -> Iterable[pa.RecordBatch]:
        return list(table.select(columns).to_batches(size))

    return _read(Path(f"the {wanted.kind} table"), table.schema, batches, wanted)


def _read(
    path: Path, schema: pa.Schema, batches: Callable[..., Iterable[pa.RecordBatch]], wanted: Wanted
) -> Iterator[Batch]:
    names = wanted.match(path, schema.names)
    holds_lists = "timestamp" in names and _is_list(schema.field(names["timestamp"]).type)
    batch_rows = _BATCH_ROWS.get(wanted.kind, 4096)
    if any(_is_list(schema.field(name).type) for name in names.values()):
        batch_rows = min(batch_rows, 1024)
    for rows in batches(batch_rows, columns=list(dict.fromkeys(names.values()))):
        columns = {field: rows[name] for field, name in names.items()}
        if holds_lists:
            columns = _one_row_each(path, columns, wanted)
        columns = {field: _plain(column) for field, column in columns.items()}
        yield Batch(path, len(columns[wanted.required[0]]), names, columns)


def _plain(column: pa.Array) -> pa.Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column  # as Polars has it


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _one_row_each(path: Path, columns: dict[str, pa.Array], wanted: Wanted) -> dict[str, pa.Array]:
    """A history file has a row for each reader, with their pageviews in parallel lists."""
    lengths = pc.list_value_length(columns["timestamp"]).fill_null(0).cast(pa.int64())
    for field, column in columns.items():
        if _is_list(column.type) and pc.list_value_length(column).fill_null(0).cast(pa.int64()) != lengths:
            raise UserError(f"in {path} the lists of {field} and of timestamp differ in length")
    for _ in range(lengths.to_pylist().count(0)):
        wanted.skip_unreadable(path, EMPTY_ROW, "a reader with an empty list of pageviews")
    readers = pc.list_parent_indices(columns["timestamp"])
    return {
        field: column.flatten() if _is_list(column.type) else column.take(readers) for field, column in columns.items()
    }
