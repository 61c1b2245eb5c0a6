"""Whether a reader has read an article before, for about the last four million pairs, in 16 MiB."""

import numpy as np

from ranking.arrays import Bools, Longs, Records, kernel
from ranking.stored import Stored

_PAIR_BUCKETS = 1 << 20
_PAIRS_PER_BUCKET = 4


class FirstReads:
    seen: Stored[Records]

    def __init__(self) -> None:
        self.seen = np.zeros((_PAIR_BUCKETS, _PAIRS_PER_BUCKET), np.uint32)

    def note(self, reader_keys: Longs, article_keys: Longs) -> Bools:
        first = np.empty(len(reader_keys), np.bool_)
        _first_sightings(self.seen, reader_keys, article_keys, first)
        return first


@kernel
def _place(reader_key: int, article_key: int) -> tuple[int, np.uint32]:
    pair = reader_key ^ (article_key >> 1)  # the shift keeps reader "1" of article "2" apart from the reverse
    return pair % _PAIR_BUCKETS, np.uint32((pair // _PAIR_BUCKETS) & 0xFFFFFFFF | 1)


@kernel
def has_read(seen: np.ndarray, reader_key: int, article_key: int) -> bool:
    bucket, fingerprint = _place(reader_key, article_key)
    found = False
    for way in range(_PAIRS_PER_BUCKET):
        found |= seen[bucket, way] == fingerprint
    return found


@kernel
def note_read(seen: np.ndarray, reader_key: int, article_key: int) -> bool:
    """Returns whether it is a first read."""
    if has_read(seen, reader_key, article_key):
        return False
    bucket, fingerprint = _place(reader_key, article_key)
    for way in range(_PAIRS_PER_BUCKET - 1, 0, -1):
        seen[bucket, way] = seen[bucket, way - 1]
    seen[bucket, 0] = fingerprint
    return True


@kernel
def _first_sightings(seen: np.ndarray, reader_keys: Longs, article_keys: Longs, first: Bools) -> None:
    for i in range(len(first)):
        first[i] = note_read(seen, reader_keys[i], article_keys[i])
