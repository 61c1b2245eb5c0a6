"""How many different ids there are, in bounded memory."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import xxhash


class DistinctCount:
    """Keeps the smallest hashes. Up to `capacity` ids that is all of them; beyond, their density gives the count."""

    def __init__(self, capacity: int = 2_000_000) -> None:
        self._capacity = capacity
        self._hashes: list[npt.NDArray[np.uint64]] = [np.empty(0, np.uint64)]
        self._held = 0
        self.estimated = False

    def add(self, ids: Sequence[bytes]) -> None:
        hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, ids), np.uint64, len(ids))
        self._hashes.append(hashes[hashes < self._hashes[0][-1]] if self.estimated else hashes)
        self._held += len(self._hashes[-1])
        if self._held > self._capacity:
            self._compact()

    def total(self) -> int:
        self._compact()
        smallest = self._hashes[0]
        return (self._capacity - 1) * 2**64 // int(smallest[-1]) if self.estimated else len(smallest)

    def _compact(self) -> None:
        hashes = np.sort(np.concatenate(self._hashes))
        hashes = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))
        self.estimated |= len(hashes) > self._capacity
        self._hashes, self._held = [hashes[: self._capacity]], 0
