"""When one article is so clearly related to another that a reader would see it too."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats, kernel
from ranking.candidates import Candidates
from ranking.requests import Requests
from ranking.state.lifts import LIFT_POWER
from ranking.strategies import Meanings

# Cosines. The best of a whole history must clear a higher bar than one pair, as chance has more tries.
LEAST_SIMILAR = 0.55
_LEAST_RELATED = 0.72
_LEAST_FOLLOWED_AND_SIMILAR = 0.45
# Readers also go on to whatever stands next on the front page, so that counts only with some likeness, or if most do.
_LEAST_LIFT = LIFT_POWER * np.log(6.0)
_LEAST_SHARE, _LEAST_SHARE_WITHOUT_TEXT = np.log(0.15), np.log(0.5)

_NO_MEANINGS = Meanings(np.zeros((0, 0), np.int32), np.zeros(0, np.int32), np.zeros((0, 0), np.float32))


class Relations(NamedTuple):
    meanings: Meanings
    lift: Floats  # [lists, width] after the current article, as a feature; and so the next
    share: Floats


def relations_of(candidates: Candidates, meanings: Meanings | None) -> Relations:
    return Relations(meanings or _NO_MEANINGS, *map(candidates.feature, ("lift_current", "follow_share_long")))


@kernel
def related_read(requests: Requests, relations: Relations, index: int, position: int) -> int:
    """The reader's article that is nearest in meaning, or the current one if its readers go on to this. Or 0."""
    request, meanings, article = requests.records[index], relations.meanings, requests.candidates[index, position]
    read = _nearest(meanings, index, article) if len(meanings.histories) else 0
    if read or request.end == request.start or relations.lift[index, position] < _LEAST_LIFT:
        return read
    current, share = requests.reads[request.end - 1].article, relations.share[index, position]
    if len(meanings.histories) and meanings.slots[current] and meanings.slots[article]:
        cosine = _cosine(meanings.vectors, meanings.slots[current], meanings.slots[article])
        return current if share > _LEAST_SHARE and cosine >= _LEAST_FOLLOWED_AND_SIMILAR else 0
    return current if share > _LEAST_SHARE_WITHOUT_TEXT else 0


@kernel
def _nearest(meanings: Meanings, index: int, article: int) -> int:
    nearest, best, vectors, offered = 0, _LEAST_RELATED, meanings.vectors, meanings.slots[article]
    for k in range(meanings.histories.shape[1] if offered else 0):
        read = meanings.slots[meanings.histories[index, k]]
        if read and _product(vectors, read, offered) > _LEAST_RELATED / 2:  # lengths are about 1
            cosine = _cosine(vectors, read, offered)
            if cosine >= best:
                nearest, best = meanings.histories[index, k], cosine
    return nearest


@kernel
def _product(vectors: Floats, first: int, second: int) -> float:
    product = np.float32(0)
    for d in range(vectors.shape[1]):
        product += vectors[first, d] * vectors[second, d]
    return float(product)


@kernel
def _cosine(vectors: Floats, first: int, second: int) -> float:
    squares = _product(vectors, first, first) * _product(vectors, second, second)
    return float(_product(vectors, first, second) / np.sqrt(squares))
