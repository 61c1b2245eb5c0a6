"""Whether a reader has read an article before, for about the last four million pairs, in 16 MiB."""

import numpy as np

from ranking.arrays import Bools, Longs, kernel

_PAIR_BUCKETS = 1 << 20
_PAIRS_PER_BUCKET = 4


class FirstReads:
    def __init__(self) -> None:
        self._seen = np.zeros((_PAIR_BUCKETS, _PAIRS_PER_BUCKET), np.uint32)

    def note(self, reader_keys: Longs, article_keys: Longs) -> Bools:
        first = np.empty(len(reader_keys), np.bool_)
        # The shift keeps reader "1" of article "2" apart from reader "2" of article "1".
        _first_sightings(self._seen, reader_keys ^ (article_keys >> 1), first)
        return first


@kernel
def _first_sightings(seen: np.ndarray, pairs: Longs, first: Bools) -> None:
    for i in range(len(pairs)):
        bucket, fingerprint = pairs[i] % _PAIR_BUCKETS, np.uint32((pairs[i] // _PAIR_BUCKETS) & 0xFFFFFFFF | 1)
        first[i] = True
        for way in range(_PAIRS_PER_BUCKET):
            if seen[bucket, way] == fingerprint:
                first[i] = False
        if first[i]:
            for way in range(_PAIRS_PER_BUCKET - 1, 0, -1):
                seen[bucket, way] = seen[bucket, way - 1]
            seen[bucket, 0] = fingerprint
