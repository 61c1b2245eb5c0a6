"""The vector index in NumPy, for the backtest: the same calls always give the same answers."""

import numpy as np
from numpy.typing import NDArray

from ranking.rules.eligibility import is_shown_on
from serving.vectors.index import ArticleVectors, IndexUnavailable, Keys


class _Table:
    """The first len(row_of) rows are in use."""

    def __init__(self, dimensions: int) -> None:
        self.rows = ArticleVectors.zeros(64, dimensions)
        self.row_of: dict[int, int] = {}

    def put(self, rows: ArticleVectors) -> None:
        places = [self.row_of.setdefault(key, len(self.row_of)) for key in rows.keys.tolist()]
        if len(self.row_of) > len(self.rows.keys):
            spare = ArticleVectors.zeros(len(self.row_of), self.rows.vectors.shape[2])
            self.rows = ArticleVectors._make(
                map(np.concatenate, zip(self.rows.columns(), spare.columns(), strict=True))
            )
        for column, values in zip(self.rows.columns(), rows.columns(), strict=True):
            column[places] = values

    def remove(self, key: int) -> None:
        gap, last = self.row_of[key], len(self.row_of) - 1
        for column in self.rows:
            column[gap] = column[last]
        self.row_of[int(self.rows.keys[gap])] = gap
        del self.row_of[key]


class MemoryIndex:
    def __init__(self) -> None:
        self._tables: dict[int, _Table] = {}

    def create(self, version: int, dimensions: int) -> None:
        self._tables.setdefault(version, _Table(dimensions))

    def upsert(self, version: int, rows: ArticleVectors) -> None:
        self._table(version).put(rows.without_repeats())

    def delete(self, version: int, keys: Keys) -> None:
        table = self._table(version)
        for key in map(int, keys):
            if key in table.row_of:
                table.remove(key)

    def wait_for_writes(self, version: int) -> None:
        self._table(version)

    def fetch(self, version: int, keys: Keys) -> ArticleVectors:
        table = self._table(version)
        return table.rows.take([table.row_of[key] for key in dict.fromkeys(map(int, keys)) if key in table.row_of])

    def search(
        self, version: int, space: int, queries: NDArray[np.float32], publisher: int, portal: int, limit: int
    ) -> list[list[int]]:
        table = self._table(version)
        rows = table.rows.take(slice(len(table.row_of)))
        qualifies = is_shown_on(rows.publishers, publisher) & is_shown_on(rows.portals, portal)
        keys, vectors = rows.keys[qualifies], rows.vectors[qualifies, space]
        # Query by query, because a matrix product's rounding depends on how many queries it holds.
        return [_best(keys, vectors @ query, limit) for query in queries]

    def versions(self) -> list[int]:
        return sorted(self._tables)

    def drop(self, version: int) -> None:
        self._tables.pop(version, None)

    def _table(self, version: int) -> _Table:
        if version not in self._tables:
            raise IndexUnavailable(f"The index has no version {version}")
        return self._tables[version]


def _best(keys: NDArray[np.int64], scores: NDArray[np.float32], limit: int) -> list[int]:
    """Ties go to the smaller key."""
    if 0 < limit < len(keys):
        contenders = scores >= np.partition(scores, -limit)[-limit]
        keys, scores = keys[contenders], scores[contenders]
    best: list[int] = keys[np.lexsort((keys, -scores))[:limit]].tolist()
    return best
