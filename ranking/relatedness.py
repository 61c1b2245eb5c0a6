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
# A place side by side on the front page gives a lift of 2 or 3.
_LEAST_LIFT = LIFT_POWER * np.log(6.0)
_LEAST_SHARE = np.log(0.15)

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
    request, meanings = requests.records[index], relations.meanings
    read = _nearest(meanings, index, requests.candidates[index, position]) if len(meanings.histories) else 0
    if read:
        return read
    leads_here = relations.lift[index, position] > _LEAST_LIFT and relations.share[index, position] > _LEAST_SHARE
    return requests.reads[request.end - 1].article if leads_here and request.end > request.start else 0


@kernel
def _nearest(meanings: Meanings, index: int, article: int) -> int:
    nearest, best, vectors, offered = 0, np.float32(_LEAST_RELATED), meanings.vectors, meanings.slots[article]
    for k in range(meanings.histories.shape[1] if offered else 0):
        read = meanings.slots[meanings.histories[index, k]]
        product = np.float32(0)
        for d in range(vectors.shape[1]):
            product += vectors[read, d] * vectors[offered, d]
        if product > _LEAST_RELATED / 2:  # lengths are about 1, and seldom worth working out
            cosine = product / (_length(vectors[read]) * _length(vectors[offered]))
            if cosine >= best:
                nearest, best = meanings.histories[index, k], cosine
    return nearest


@kernel
def _length(vector: Floats) -> np.float32:
    square = np.float32(0)
    for d in range(len(vector)):
        square += vector[d] * vector[d]
    return np.float32(np.sqrt(square))
