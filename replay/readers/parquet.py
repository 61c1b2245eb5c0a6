"""Parquet files."""

from collections.abc import Iterator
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
    names = wanted.match(path, parquet.schema_arrow.names)
    holds_lists = "timestamp" in names and _is_list(parquet.schema_arrow.field(names["timestamp"]).type)
    batch_rows = 1024 if holds_lists else _BATCH_ROWS[wanted.kind]
    for rows in parquet.iter_batches(batch_rows, columns=list(dict.fromkeys(names.values())), use_threads=False):
        columns = {field: rows[name] for field, name in names.items()}
        if holds_lists:
            columns = _one_row_each(path, columns, wanted)
        columns = {
            field: column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            for field, column in columns.items()
        }
        yield Batch(path, len(columns["article_id"]), names, columns)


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
