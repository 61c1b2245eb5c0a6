"""A history as it is stored. Rows differ between processes, so it names articles by key."""

from typing import Any

import msgspec
import numpy as np

from messages.events import Conversion
from ranking.state.catalogue import Catalogue
from ranking.state.histories import READ, SHOWN, Reader

_READ = np.dtype([("ms", "<i8"), ("article", "<i8"), ("depth", "<f4")])
_SHOWN = np.dtype([("ms", "<i8"), ("article", "<i8"), ("list", "<u4")])


class StoredHistory(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Fields may be added at the end, with a default."""

    publisher_id: str | None
    portal_id: str | None
    reads: bytes
    shown: bytes = b""
    is_subscriber: bool | None = None
    conversions: tuple[Conversion, ...] = ()
    other_ids: tuple[str, ...] = ()
    merged_into: str | None = None
    merged_ms: int = 0

    def __post_init__(self) -> None:
        if len(self.reads) % _READ.itemsize or len(self.shown) % _SHOWN.itemsize:
            raise ValueError("a record is cut short")

    def active_ms(self) -> int:
        times_ms = [*np.frombuffer(self.reads, _READ)["ms"][-1:], *np.frombuffer(self.shown, _SHOWN)["ms"][-1:]]
        return int(max([self.merged_ms, *times_ms, *(own.timestamp_ms for own in self.conversions)]))

    def has_read_between(self, since_ms: int, until_ms: int) -> bool:
        first, end = np.frombuffer(self.reads, _READ)["ms"].searchsorted((since_ms, until_ms))
        return bool(first < end)


decode_history = msgspec.msgpack.Decoder(StoredHistory).decode
_encode = msgspec.msgpack.Encoder().encode


def to_stored(reader: Reader, catalogue: Catalogue) -> bytes:
    reads, shown = _by_key(reader.reads, READ, _READ, catalogue), _by_key(reader.shown, SHOWN, _SHOWN, catalogue)
    return _encode(StoredHistory(reader.publisher_id, reader.portal_id, reads, shown, *_unpacked_fields(reader)))


def from_stored(value: bytes, catalogue: Catalogue) -> Reader:
    stored = decode_history(value)
    reads, shown = _by_row(stored.reads, _READ, READ, catalogue), _by_row(stored.shown, _SHOWN, SHOWN, catalogue)
    latest_ms = int(np.frombuffer(reads, READ)["ms"][-1]) if reads else 0
    return Reader(stored.publisher_id, stored.portal_id, reads, latest_ms, shown, *_unpacked_fields(stored))


def _unpacked_fields(history: Reader | StoredHistory) -> tuple[Any, ...]:
    return history.is_subscriber, history.conversions, history.other_ids, history.merged_into, history.merged_ms


def _by_key(packed: bytes, own: np.dtype, stored: np.dtype, catalogue: Catalogue) -> bytes:
    if not packed:
        return packed
    records = np.frombuffer(packed, own).astype(stored)
    records["article"] = catalogue.facts["key"][records["article"]]
    return records.tobytes()


def _by_row(packed: bytes, stored: np.dtype, own: np.dtype, catalogue: Catalogue) -> bytes:
    if not packed:
        return packed
    keyed = np.frombuffer(packed, stored)
    records, known = keyed.astype(own), catalogue.rows_by_key.get
    records["article"] = [known(key) or catalogue.row_of_key(key) for key in keyed["article"].tolist()]
    return records.tobytes()
