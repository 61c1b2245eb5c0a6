"""Each reader's rolling history, packed as bytes: a pageview costs one append, and a batch one join."""

import struct
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Annotated, cast

import msgspec
import numpy as np

from messages.events import Conversion, Event, Forget, Impression, Pageview, stable_key
from ranking.arrays import Rows
from ranking.state.clock import DAY_MS
from ranking.stored import StoredAs

MOST_READS = 2000  # distinct articles
_TRIM_AT_READS = 2400  # with room above the limit, so that trimming is rare
REMEMBERED_MS = 365 * DAY_MS
SHOWN_REMEMBERED_MS = 7 * DAY_MS
_MOST_SHOWN = 1000  # articles, with their repeats
_MOST_SHOWN_AT_ONCE = 100
_MOST_CONVERSIONS = 100
UNKNOWN_DEPTH = -1.0

READ = np.dtype([("ms", "<i8"), ("article", "<i4"), ("depth", "<f4")])
_PACKED_READ = struct.Struct("<qif")
SHOWN = np.dtype([("ms", "<i8"), ("article", "<i4"), ("list", "<u4")])  # the last is a hash of the impression's id


class Reader(msgspec.Struct, gc=False):
    publisher_id: str | None = None
    portal_id: str | None = None
    reads: bytes = b""  # READ records, oldest first
    latest_ms: int = 0
    shown: bytes = b""  # SHOWN records, as they came
    is_subscriber: bool | None = None
    conversions: tuple[Conversion, ...] = ()
    other_ids: tuple[str, ...] = ()
    merged_into: str | None = None  # then it holds nothing else
    merged_ms: int = 0  # of the latest merge from or into this id, or the latest use of a merged one

    def copy(self) -> Reader:
        return self.__copy__()  # type: ignore[attr-defined, no-any-return]

    def clear(self) -> None:
        for name, blank in msgspec.structs.asdict(Reader()).items():
            setattr(self, name, blank)

    def is_empty(self) -> bool:
        return not (self.reads or self.shown or self.conversions or self.merged_ms)

    def add(self, view: Pageview, article: int) -> None:
        """Adding a pageview again changes only its reading depth."""
        depth = UNKNOWN_DEPTH if view.fraction_read is None else view.fraction_read
        if view.is_subscriber is not None and view.timestamp_ms >= self.latest_ms:
            self.is_subscriber = view.is_subscriber
        if view.timestamp_ms <= self.latest_ms:
            self._add_out_of_order(view, article, depth)
            return
        if view.timestamp_ms - self.latest_ms > DAY_MS:
            self._drop_reads_before(min(view.timestamp_ms - REMEMBERED_MS, self.latest_ms - DAY_MS))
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

    def show(self, impression: Impression, articles: Rows) -> None:
        """Showing the same list again changes nothing."""
        articles = articles[articles != 0][:_MOST_SHOWN_AT_ONCE]
        new = np.empty(len(articles), SHOWN)
        new["ms"], new["article"] = impression.timestamp_ms, articles
        new["list"] = list_key = stable_key(impression.recommendation_id) & 0xFFFFFFFF
        old = np.frombuffer(self.shown, SHOWN)
        if list_key not in old["list"]:
            recent = old[old["ms"] > impression.timestamp_ms - SHOWN_REMEMBERED_MS]
            self.shown = (recent.tobytes() + new.tobytes())[-_MOST_SHOWN * SHOWN.itemsize :]

    def convert(self, conversion: Conversion) -> None:
        """A reader has one conversion at a time, so sending it again only corrects it."""
        by_time = {own.timestamp_ms: own for own in (*self.conversions, conversion)}
        self.conversions = tuple(by_time[ms] for ms in sorted(by_time)[-_MOST_CONVERSIONS:])

    def absorb(self, other: Reader, other_id: str, now_ms: int) -> None:
        """Absorbing the same again changes nothing."""
        if other.latest_ms > self.latest_ms:
            self.publisher_id, self.portal_id, self.latest_ms = other.publisher_id, other.portal_id, other.latest_ms
        reads = np.sort(np.frombuffer(self.reads + other.reads, READ), order=list(READ.names or ()))
        is_deepest = np.append(reads[["ms", "article"]][1:] != reads[["ms", "article"]][:-1], True)
        self._keep(reads[is_deepest[: len(reads)]].tobytes())
        own, theirs = np.frombuffer(self.shown, SHOWN), np.frombuffer(other.shown, SHOWN)
        shown = np.concatenate([own, theirs[~np.isin(theirs["list"], own["list"])]])
        self.shown = shown[np.argsort(shown["ms"], kind="stable")][-_MOST_SHOWN:].tobytes()
        for conversion in other.conversions:
            self.convert(conversion)
        self.is_subscriber = other.is_subscriber if self.is_subscriber is None else self.is_subscriber
        self.other_ids = tuple(sorted({*self.other_ids, *other.other_ids, other_id}))
        self.merged_ms = max(self.merged_ms, now_ms)

    def drop_before(self, cutoff_ms: int) -> None:
        self._drop_reads_before(cutoff_ms)
        shown = np.frombuffer(self.shown, SHOWN)
        self.shown = shown[shown["ms"] >= cutoff_ms].tobytes()
        self.conversions = tuple(own for own in self.conversions if own.timestamp_ms >= cutoff_ms)
        if self.merged_ms < cutoff_ms:
            self.other_ids, self.merged_into, self.merged_ms = (), None, 0

    def _drop_reads_before(self, cutoff_ms: int) -> None:
        if self.reads and self._time_at(0) < cutoff_ms:
            reads = np.frombuffer(self.reads, READ)
            self.reads = reads[reads["ms"] >= cutoff_ms].tobytes()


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
            if type(event) is Forget and self.find(event.user_id).is_empty():
                del self._readers[event.user_id]
