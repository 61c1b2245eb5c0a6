"""A stable sort of more rows than fit in memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing

import numpy as np
import pyarrow as pa

from replay.sorting.spool import Spool

RUN_BYTES = 96 << 20
MERGE_WIDTH = 64


def sort_tables(
    tables: Iterable[pa.Table], key: str, run_bytes: int = RUN_BYTES, merge_width: int = MERGE_WIDTH
) -> Iterator[pa.Table]:
    """Sorts by the integer column `key`. Rows with equal keys keep their order and come out in the same table.

    DuckDB would do this, but it cannot encrypt what it spills without downloading an extension.
    """
    with ExitStack() as stack:
        merged: list[Spool] = []
        runs: list[Spool] = []
        for table in _gathered(tables, run_bytes):
            schema = table.schema
            runs.append(stack.enter_context(closing(Spool(schema, [_sorted(table, key)]))))
            del table
            if len(runs) == merge_width:
                merged.append(stack.enter_context(closing(Spool(schema, _merge(runs, key)))))
                while runs:
                    runs.pop().close()
        yield from _merge(merged + runs, key)


def _sorted(table: pa.Table, key: str) -> pa.Table:
    """Keys with their row numbers in the low bits sort stably, and five times as fast as by Arrow's own sort."""
    keys, row_bits = table[key].to_numpy(), table.num_rows.bit_length()
    if int(np.ptp(keys)).bit_length() + row_bits > 63:
        return table.sort_by(key)
    order = np.sort((keys - keys.min()) << row_bits | np.arange(len(keys))) & ((1 << row_bits) - 1)
    return pa.table(
        [own if own.null_count == len(own) else own.take(order) for own in table.columns], table.schema.names
    )


def _gathered(tables: Iterable[pa.Table], size_bytes: int) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    held_bytes = 0
    for table in filter(len, tables):
        held.append(table)
        held_bytes += table.nbytes
        if held_bytes >= size_bytes:
            yield pa.concat_tables(held).combine_chunks()
            held, held_bytes = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


class _Cursor:
    """The next rows of one sorted run."""

    def __init__(self, run: Spool, key: str) -> None:
        self._tables = run.tables()
        self._key = key
        self._rows: pa.Table = None
        self._keys = np.empty(0, np.int64)
        self._group_rows = 1

    def fill(self) -> int | None:
        """Returns a key below which no row is unread, or None once all are read."""
        while len(self._keys) < self._group_rows or self._keys[0] == self._keys[-1]:
            table = next(self._tables, None)
            if table is None:
                return None
            self._group_rows = table.num_rows
            self._rows = table if self._rows is None else pa.concat_tables([self._rows, table])
            self._keys = np.concatenate([self._keys, table[self._key].to_numpy()])
        return int(self._keys[-1])

    def take_below(self, bound: int | None) -> pa.Table | None:
        count = len(self._keys) if bound is None else int(np.searchsorted(self._keys, bound))
        if count == 0:
            return None
        taken, self._rows, self._keys = self._rows.slice(0, count), self._rows.slice(count), self._keys[count:]
        return taken


def _merge(runs: list[Spool], key: str) -> Iterator[pa.Table]:
    cursors = [_Cursor(run, key) for run in runs]
    while True:
        bound = min((last for cursor in cursors if (last := cursor.fill()) is not None), default=None)
        if ready := [taken for cursor in cursors if (taken := cursor.take_below(bound)) is not None]:
            yield _sorted(pa.concat_tables(ready).combine_chunks(), key)
        if bound is None:
            return
