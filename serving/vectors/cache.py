"""One version's vectors of the articles in use, held in memory so that a pageview costs no call to Milvus."""

import numpy as np

from ranking.arrays import Floats, Longs, Records, Rows, grown, kernel
from ranking.state.catalogue import NEVER, Catalogue
from serving.vectors.index import SPACES, ArticleVectors


class VectorCache:
    def __init__(self, catalogue: Catalogue, dimensions: int) -> None:
        self._catalogue = catalogue
        self._slots: Rows = np.zeros(1, np.int32)  # by article row; slot 0 holds zeros
        self._text_keys: Longs = np.zeros(1, np.int64)  # by article row
        self._vectors: list[Floats] = [np.zeros((1024, dimensions), np.float32) for _ in range(SPACES)]
        self._used = 1

    def rows(self) -> Rows:
        return np.flatnonzero(self._slots).astype(np.int32)

    def lacking(self, rows: Rows) -> Rows:
        """Those that have a text whose vectors are not here. Until they are, an edited article keeps its old ones."""
        self._grow()
        lacking = np.empty(len(rows), np.int32)
        count = _lacking(self._catalogue.facts, self._text_keys, np.require(rows, requirements=["C", "W"]), lacking)
        return np.unique(lacking[:count]) if count else lacking[:0]

    def put(self, found: ArticleVectors) -> None:
        if not len(found.keys):
            return
        self._grow()
        rows = np.array([self._catalogue.rows_by_key[key] for key in found.keys.tolist()])
        new = rows[self._slots[rows] == 0]
        self._slots[new] = np.arange(self._used, self._used + len(new))
        self._used += len(new)
        self._vectors = [grown(vectors, self._used) for vectors in self._vectors]
        for space, vectors in enumerate(self._vectors):
            vectors[self._slots[rows]] = found.vectors[:, space]
        self._text_keys[rows] = found.text_keys

    def get(self, rows: Rows) -> Floats:
        """[rows, SPACES, dimensions], zeros where there are none."""
        self._grow()
        slots = self._slots[rows]
        return np.stack([vectors[slots] for vectors in self._vectors], axis=1)

    def space(self, space: int) -> tuple[Rows, Floats]:
        """Each article's slot, and the vectors by slot."""
        self._grow()
        return self._slots, self._vectors[space]

    def _grow(self) -> None:
        self._slots = grown(self._slots, len(self._catalogue))
        self._text_keys = grown(self._text_keys, len(self._catalogue))


@kernel
def _lacking(facts: Records, text_keys: Longs, rows: Rows, out: Rows) -> int:
    count = 0
    for row in rows:
        article = facts[row]
        if article.text_key != text_keys[row] and article.text_key != 0 and article.arrived != NEVER:
            out[count] = row
            count += 1
    return count


class Renumbering:
    """Numbers the distinct articles of a batch from 1, so that a request holds each one's vectors once."""

    def __init__(self) -> None:
        self._numbers: Rows = np.zeros(1, np.int32)

    def __call__(self, articles: int, *blocks: Rows) -> tuple[Rows, list[Rows]]:
        """The distinct rows, beginning with the padding, and the blocks as indexes into them."""
        self._numbers = grown(self._numbers, articles)
        distinct, count = np.zeros(1 + sum(block.size for block in blocks), np.int32), 1
        renumbered = [np.empty_like(block) for block in blocks]
        for block, out in zip(blocks, renumbered, strict=True):
            count = _renumber(self._numbers, block.ravel(), out.ravel(), distinct, count)
        self._numbers[distinct[:count]] = 0
        return distinct[:count], renumbered


@kernel
def _renumber(numbers: Rows, rows: Rows, out: Rows, distinct: Rows, count: int) -> int:
    for i in range(len(rows)):
        row = rows[i]
        if row and not numbers[row]:
            numbers[row], distinct[count] = count, row
            count += 1
        out[i] = numbers[row]
    return count
