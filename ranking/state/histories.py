"""Each reader's rolling history, packed as bytes: a pageview costs one append, and a batch one join."""

import struct
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Annotated, cast

import msgspec
import numpy as np

from messages.events import Event, Forget, Pageview
from ranking.state.catalogue import Catalogue
from ranking.state.clock import DAY_MS
from ranking.stored import StoredAs

MOST_READS = 2000  # distinct articles
_TRIM_AT_READS = 2400  # with room above the limit, so that trimming is rare
REMEMBERED_MS = 365 * DAY_MS
UNKNOWN_DEPTH = -1.0

READ = np.dtype([("ms", "<i8"), ("article", "<i4"), ("depth", "<f4")])
_PACKED_READ = struct.Struct("<qif")
# Rows differ between processes, so a stored history names articles by key.
_STORED_READ = np.dtype([("ms", "<i8"), ("key", "<i8"), ("depth", "<f4")])
_stored_reader = msgspec.msgpack.Decoder(tuple[str | None, str | None, bytes])


class Reader(msgspec.Struct, gc=False):
    publisher_id: str | None = None
    portal_id: str | None = None
    reads: bytes = b""  # READ records, oldest first
    latest_ms: int = 0

    def copy(self) -> "Reader":
        return Reader(self.publisher_id, self.portal_id, self.reads, self.latest_ms)

    def clear(self) -> None:
        self.publisher_id, self.portal_id, self.reads, self.latest_ms = None, None, b"", 0

    def add(self, view: Pageview, article: int) -> None:
        """Adding a pageview again changes only its reading depth."""
        depth = UNKNOWN_DEPTH if view.fraction_read is None else view.fraction_read
        if view.timestamp_ms <= self.latest_ms:
            self._add_out_of_order(view, article, depth)
            return
        if view.timestamp_ms - self.latest_ms > DAY_MS:
            self.drop_reads_before(min(view.timestamp_ms - REMEMBERED_MS, self.latest_ms - DAY_MS))
        self._keep(self.reads + _PACKED_READ.pack(view.timestamp_ms, article, depth))
        self.publisher_id, self.portal_id, self.latest_ms = view.publisher_id, view.portal_id, view.timestamp_ms

    def _add_out_of_order(self, view: Pageview, article: int, depth: float) -> None:
        packed, size = self.reads, READ.itemsize
        read = _PACKED_READ.pack(view.timestamp_ms, article, depth)
        start = end = size * bisect_right(range(0, len(packed), size), view.timestamp_ms, key=self._time_at)
        for at in range(start - size, -1, -size):
            known_ms, known_article, known_depth = _PACKED_READ.unpack_from(packed, at)
            if known_ms < view.timestamp_ms:
                break
            if known_article == article:
                start, end, read = at, at + size, _PACKED_READ.pack(known_ms, article, max(depth, known_depth))
                break
        if start == len(packed):
            self.publisher_id, self.portal_id = view.publisher_id, view.portal_id
        self._keep(packed[:start] + read + packed[end:])

    def _time_at(self, offset: int) -> int:
        return cast(int, _PACKED_READ.unpack_from(self.reads, offset)[0])

    def _keep(self, packed: bytes) -> None:
        """Earlier reads of an article that was read again go first, since dropping those forgets no article."""
        if len(packed) > _TRIM_AT_READS * READ.itemsize:
            latest_first = np.frombuffer(packed, READ)[::-1]
            kept = np.sort(np.unique(latest_first["article"], return_index=True)[1])[:MOST_READS]
            packed = latest_first[kept[::-1]].tobytes()
        self.reads = packed

    def drop_reads_before(self, cutoff_ms: int) -> None:
        if self.reads and self._time_at(0) < cutoff_ms:
            reads = np.frombuffer(self.reads, READ)
            self.reads = reads[reads["ms"] >= cutoff_ms].tobytes()


def to_stored(reader: Reader, catalogue: Catalogue) -> bytes:
    reads = np.frombuffer(reader.reads, READ)
    stored = np.empty(len(reads), _STORED_READ)
    stored["ms"], stored["depth"] = reads["ms"], reads["depth"]
    stored["key"] = catalogue.facts["key"][reads["article"]]
    return msgspec.msgpack.encode((reader.publisher_id, reader.portal_id, stored.tobytes()))


def from_stored(value: bytes, catalogue: Catalogue) -> Reader:
    publisher_id, portal_id, packed = _stored_reader.decode(value)
    stored = np.frombuffer(packed, _STORED_READ)
    reads = np.empty(len(stored), READ)
    reads["ms"], reads["depth"] = stored["ms"], stored["depth"]
    reads["article"] = [catalogue.row_of_key(key) for key in stored["key"].tolist()]
    return Reader(publisher_id, portal_id, reads.tobytes(), int(reads["ms"][-1]))


def latest_stored_ms(value: bytes) -> int:
    return int(np.frombuffer(_stored_reader.decode(value)[2], _STORED_READ)["ms"][-1])


# Gives the reader whose history a pageview extends, or None if another worker keeps that history.
FindReader = Callable[[str], Reader | None]


class RecentReaders:
    """Histories in memory, for a process that has no table. The longest absent reader makes room."""

    _readers: Annotated[OrderedDict[str, Reader], StoredAs(dict[str, Reader])]

    def __init__(self, most_readers: int = 2_000_000) -> None:
        self._readers = OrderedDict()
        self._most_readers = most_readers

    def find(self, user_id: str) -> Reader:
        reader = self._readers.get(user_id)
        if reader is not None:
            self._readers.move_to_end(user_id)
            return reader
        if len(self._readers) >= self._most_readers:
            self._readers.popitem(last=False)
        reader = self._readers[user_id] = Reader()
        return reader

    def drop_cleared(self, batch: Sequence[Event]) -> None:
        """The engine empties a deleted reader's history. This removes their id too."""
        for event in batch:
            if type(event) is Forget and not self.find(event.user_id).reads:
                del self._readers[event.user_id]
