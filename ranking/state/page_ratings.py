"""A rating for each article, as in chess: a click is a win over the rest of its page.

Unlike a click rate, it allows for how strong the rivals were.
"""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats, Longs, Records, grown, kernel
from ranking.stored import Stored

STEPS = (0.15, 0.6)  # of a steady rating and of a quick one
_SHOWINGS = 1 << 20
_SHOWING = np.dtype([("article", np.int32), ("weight", np.float32)])


class Ratings(NamedTuple):
    values: Floats  # [articles, STEPS], logarithms of odds
    showings: Records  # a ring of the latest pages
    written: Longs  # [1] showings so far


class PageRatings:
    _values: Stored[Floats]
    _showings: Stored[Records]
    _written: Stored[Longs]

    def __init__(self) -> None:
        self._values = np.zeros((1, len(STEPS)), np.float32)
        self._showings = np.zeros(0, _SHOWING)
        self._written = np.zeros(1, np.int64)

    def of(self, articles: int, for_writing: bool = False) -> Ratings:
        self._values, self._showings = grown(self._values, articles), grown(self._showings, _SHOWINGS * for_writing)
        return Ratings(self._values, self._showings, self._written)


@kernel
def note_showing(ratings: Ratings, article: int, weight: float) -> None:
    """`weight` is its chance of a click but for its rating."""
    showing = ratings.showings[ratings.written[0] % _SHOWINGS]
    showing.article, showing.weight = article, weight
    ratings.written[0] += 1


@kernel
def note_win(ratings: Ratings, article: int, page_start: int, page_length: int) -> None:
    if ratings.written[0] - page_start > _SHOWINGS:
        return
    for pace in range(len(STEPS)):
        total = 0.0
        for k in range(page_start, page_start + page_length):
            rival = ratings.showings[k % _SHOWINGS]
            total += rival.weight * np.exp(ratings.values[rival.article, pace])
        for k in range(page_start, page_start + page_length):
            rival = ratings.showings[k % _SHOWINGS]
            chance = rival.weight * np.exp(ratings.values[rival.article, pace]) / total
            value = ratings.values[rival.article, pace] + STEPS[pace] * ((rival.article == article) - chance)
            ratings.values[rival.article, pace] = min(max(value, -12), 12)
