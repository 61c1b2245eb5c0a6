"""A log's pageviews in time order, each once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from messages.events import Pageview
from messages.parsing.times import format_time
from replay.counts import REPEATED_ROW, LogCounts, TableCounts, printable
from replay.readers.pageviews import REQUIRED, SCHEMA
from replay.sorting.distinct import DistinctCount
from replay.sorting.external import sort_tables
from replay.sorting.pings import with_reading_times
from replay.sorting.spool import Spool

_DEPTHS = ("fraction_read", "engaged_s")


class SortPosition(NamedTuple):
    """A pageview's time and its number in the sorted log. The number -1 comes before all of that time."""

    timestamp_ms: int
    number: int = -1


class SortedPageviews:
    def __init__(self, tables: Iterable[pa.Table], counts: LogCounts) -> None:
        self.first_reads: dict[str, SortPosition] = {}
        self._counts = counts
        self._readers = DistinctCount()
        in_order = with_reading_times(sort_tables(tables, "timestamp"))
        self._spool = Spool(SCHEMA, (self._note(_merge_repeats(table, counts.pageviews)) for table in in_order))
        counts.readers, counts.readers_estimated = self._readers.total(), self._readers.estimated
        counts.articles_read = len(self.first_reads)

    def chunks(self) -> Iterator[list[Pageview]]:
        for table in self._spool.tables():
            columns = table.columns
            while columns[-1].null_count == table.num_rows:  # the fields' default is None
                columns.pop()
            values = ([None] * len(own) if own.null_count == len(own) else own.to_pylist() for own in columns)
            yield list(map(Pageview, *values, strict=True))

    def close(self) -> None:
        self._spool.close()

    def _note(self, table: pa.Table) -> pa.Table:
        counts, times_ms = self._counts, table["timestamp"].to_numpy()
        if counts.first_pageview_ms is None:
            counts.first_pageview_ms = int(times_ms[0])
        counts.last_pageview_ms = int(times_ms[-1])
        self._readers.add(pc.unique(table["user_id"]).cast(pa.binary()).to_pylist())
        firsts = _numbered(table).group_by("article_id", use_threads=False).aggregate([("row", "min")])
        for article_id, row in zip(firsts["article_id"].to_pylist(), firsts["row_min"].to_pylist(), strict=True):
            if article_id not in self.first_reads:
                self.first_reads[article_id] = SortPosition(int(times_ms[row]), counts.pageviews.accepted + row)
        counts.pageviews.accepted += table.num_rows
        return table


def _numbered(table: pa.Table) -> pa.Table:
    return table.append_column("row", pa.array(np.arange(table.num_rows)))


def _merge_repeats(table: pa.Table, counts: TableCounts) -> pa.Table:
    """Rows of one reader, article and time become the first of them, with the greatest reading depth of any."""
    same_time = np.diff(table["timestamp"].to_numpy()) == 0
    has_twin = np.append(same_time, False) | np.append(False, same_time)
    suspects = table.select(REQUIRED).filter(has_twin)
    if suspects.group_by(list(REQUIRED), use_threads=False).aggregate([]).num_rows == suspects.num_rows:
        return table
    rules = {name: "max" if name in _DEPTHS else "first" for name in SCHEMA.names if name not in REQUIRED}
    groups = _numbered(table).group_by(list(REQUIRED), use_threads=False)
    merged = groups.aggregate([*rules.items(), ("row", "min"), ("row", "count")]).sort_by("row_min")
    examples = (
        printable(f"user_id={row['user_id']}, article_id={row['article_id']}, at {format_time(row['timestamp'])}")
        for row in merged.filter(pc.greater(merged["row_count"], 1))[:10].to_pylist()
    )
    counts.skip(REPEATED_ROW, table.num_rows - merged.num_rows, examples)
    return pa.table(
        [merged[f"{name}_{rules[name]}" if name in rules else name] for name in SCHEMA.names], schema=SCHEMA
    )
