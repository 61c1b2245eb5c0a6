"""Counts for each article that fade with time."""

from collections.abc import Sequence

import numpy as np

from ranking.arrays import Bools, Doubles, Floats, Rows, grown, kernel
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.stored import Stored

_RESCALE_AFTER_HALF_LIVES = 400


class DecayedCounts:
    """New counts are inflated instead of old ones decayed, so that the cost does not grow with the catalogue."""

    _origins: Stored[Doubles]
    _counts: Stored[Doubles]  # row 0 counts the pageviews themselves

    def __init__(self, half_lives: Sequence[float]) -> None:
        self._half_lives = np.array(half_lives, np.float64)
        self._origins = np.zeros(len(half_lives), np.float64)
        self._counts = np.zeros((1, len(half_lives)), np.float64)

    def run(
        self, views: Views, requests: Requests, times: Doubles, counted: Bools, articles: Rows, out: Floats
    ) -> Floats:
        """Each counted pageview adds one to its `articles` [pageviews, any]. `out` gets the candidates' counts.

        Returns the count of pageviews, as [half-lives, lists, 1].
        """
        self._counts = grown(self._counts, len(requests.facts))
        totals = np.empty((*out.shape[:2], 1), np.float32)
        state = self._counts, self._origins, self._half_lives
        _run(*state, times, counted, articles, views.request_index, requests.candidates, out, totals)
        return totals


@kernel
def _run(
    counts: Doubles,
    origins: Doubles,
    half_lives: Doubles,
    times: Doubles,
    counted: Bools,
    articles: Rows,
    request_index: Rows,
    candidates: Rows,
    out: Floats,
    totals: Floats,
) -> None:
    for i in range(len(times)):
        index = request_index[i]
        for h in range(len(half_lives)):
            elapsed = (times[i] - origins[h]) / half_lives[h]
            if counted[i] and abs(elapsed) > _RESCALE_AFTER_HALF_LIVES:
                decay = np.exp2(-abs(elapsed))
                for article in range(len(counts)):
                    counts[article, h] *= decay
                origins[h], elapsed = times[i], 0.0
            weight = np.exp2(max(elapsed, -_RESCALE_AFTER_HALF_LIVES))  # infinite long after the last count
            if counted[i]:
                counts[0, h] += weight
                for k in range(articles.shape[1]):
                    if articles[i, k]:
                        counts[articles[i, k], h] += weight
            if index != NO_REQUEST:
                scale = 1 / weight
                totals[h, index, 0] = counts[0, h] * scale
                for position in range(candidates.shape[1]):
                    out[h, index, position] = counts[candidates[index, position], h] * scale + 1e-9
