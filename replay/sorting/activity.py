"""A log's impressions and conversions in time order."""

from collections.abc import Iterable, Iterator

import msgspec
import pyarrow as pa

from replay.readers.activity import Activity
from replay.sorting.external import sort_tables
from replay.sorting.pageviews import SortPosition
from replay.sorting.spool import Spool

_SCHEMA = pa.schema({"ms": pa.int64(), "event": pa.binary()})
_decode = msgspec.msgpack.Decoder(Activity).decode


class SortedActivity:
    def __init__(self, batches: Iterable[list[Activity]]) -> None:
        tables = (
            pa.table([[event.timestamp_ms for event in batch], [*map(msgspec.msgpack.encode, batch)]], schema=_SCHEMA)
            for batch in filter(None, batches)
        )
        self._spool = Spool(_SCHEMA, sort_tables(tables, "ms"))

    def arrivals(self) -> Iterator[tuple[SortPosition, Activity]]:
        """Each comes after the pageviews of its own time."""
        events = (_decode(packed) for table in self._spool.tables() for packed in table["event"].to_pylist())
        return ((SortPosition(event.timestamp_ms + 1), event) for event in events)

    def close(self) -> None:
        self._spool.close()
