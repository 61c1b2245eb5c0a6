"""Where every article's vectors are kept, apart for each model version."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

MARS_HISTORY, MARS_CANDIDATE, SEQUENCE = 0, 1, 2
SPACES = 3

Keys = NDArray[np.int64] | Sequence[int]


class ArticleVectors(NamedTuple):
    """Parallel arrays, one row an article. All but the vectors are stable keys; a publisher or portal of 0 is none."""

    keys: NDArray[np.int64]
    text_keys: NDArray[np.int64]
    publishers: NDArray[np.int64]
    portals: NDArray[np.int64]
    vectors: NDArray[np.float32]  # [articles, SPACES, dimensions]

    @classmethod
    def zeros(cls, count: int, dimensions: int) -> Self:
        keys, text_keys, publishers, portals = np.zeros((4, count), np.int64)
        return cls(keys, text_keys, publishers, portals, np.zeros((count, SPACES, dimensions), np.float32))

    def columns(self) -> list[NDArray[Any]]:
        return [self.keys, self.text_keys, self.publishers, self.portals, self.vectors]

    def take(self, rows: Keys | slice) -> Self:
        return type(self)(*(column[rows] for column in self.columns()))

    def without_repeats(self) -> Self:
        """The last row of each key."""
        return self.take(list({key: row for row, key in enumerate(self.keys.tolist())}.values()))


class IndexUnavailable(Exception):
    """The index did not answer, or has no such version. The same call may work later."""


class VectorIndex(Protocol):
    """A read may lag behind the writes by a few seconds."""

    def create(self, version: int, dimensions: int) -> None:
        """Does nothing if the version exists."""

    def upsert(self, version: int, rows: ArticleVectors) -> None: ...

    def delete(self, version: int, keys: Keys) -> None: ...

    def wait_for_writes(self, version: int) -> None:
        """Later reads see every write that any process had finished before this call. It is slow on a server."""

    def fetch(self, version: int, keys: Keys) -> ArticleVectors:
        """Those that are found, once each, in any order."""

    def search(
        self, version: int, space: int, queries: NDArray[np.float32], publisher: int, portal: int, limit: int
    ) -> list[list[int]]:
        """For each of the [queries, dimensions], keys by inner product, best first.

        An article qualifies when, for publisher and for portal each, either side is 0 or the two are equal.
        """

    def versions(self) -> list[int]:
        """In ascending order."""

    def drop(self, version: int) -> None:
        """Does nothing if there is no such version."""
