"""How a candidate's meaning fits a reader's whole history, and how its other readers resemble this one.

The text models see only the last few reads. A lasting taste shows in hundreds, and who reads an article says things
about it that its text does not. The state is made of one model version's vectors, and goes with that version.
"""

import numpy as np

from ranking.arrays import Floats, Rows, grown, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views

AFFINITIES = Features()
_LIKE_HISTORY = AFFINITIES.add("like_history", "taste")
_LIKE_AUDIENCE = AFFINITIES.add("like_audience", "taste")
_LOOK_BACK = 512
_SLOWEST_DRIFT = 2e-4
# Readers and audiences with few reads are drawn towards everyone's average.
_PRIOR_READS = 20
_PRIOR_READERS = 10
# These bring both to a spread of about 1.
_HISTORY_SCALE = 50.0
_AUDIENCE_SCALE = 1500.0


class Affinity:
    def __init__(self, dimensions: int) -> None:
        # The last column of each counts what went into it.
        self._averages: Floats = np.zeros((2, dimensions + 1), np.float32)  # of what is read, and of readers' tastes
        self._audiences: Floats = np.zeros((1, dimensions + 1), np.float32)

    def describe(self, views: Views, requests: Requests, slots: Rows, meanings: Floats) -> Floats:
        """[AFFINITIES, lists, width]. An article's vector is meanings[slots[row]]; slot 0 means that it has none."""
        self._audiences = grown(self._audiences, len(meanings))
        out = np.zeros((len(AFFINITIES), *requests.candidates.shape), np.float32)
        _run(
            self._averages,
            self._audiences,
            views,
            requests,
            slots,
            meanings,
            np.empty(meanings.shape[1], np.float32),
            out,
        )
        return out


@kernel
def _add(total: Floats, meanings: Floats, slot: int) -> int:
    for d in range(len(total)):
        total[d] += meanings[slot, d]
    return slot != 0


@kernel
def _drift(average: Floats, vector: Floats) -> None:
    average[-1] += 1
    rate = max(1 / average[-1], _SLOWEST_DRIFT)
    for d in range(len(vector)):
        average[d] += rate * (vector[d] - average[d])


@kernel
def _run(
    averages: Floats,
    audiences: Floats,
    views: Views,
    requests: Requests,
    slots: Rows,
    meanings: Floats,
    taste: Floats,
    out: Floats,
) -> None:
    dimensions = len(taste)
    for i in range(len(views.article)):
        slot = slots[views.article[i]]
        if views.counted[i] and slot:
            _drift(averages[0], meanings[slot])
            count = 0
            for d in range(dimensions):
                taste[d] = 0
            for k in range(views.trail.shape[1]):
                count += _add(taste, meanings, slots[views.trail[i, k]])
            for d in range(dimensions):
                taste[d] = (taste[d] - count * averages[0, d]) / (count + _PRIOR_READS)
            _drift(averages[1], taste)
            for d in range(dimensions):
                audiences[slot, d] += taste[d] - averages[1, d]
            audiences[slot, dimensions] += 1
        index = views.request_index[i]
        if index == NO_REQUEST:
            continue
        request, count = requests.records[index], 0
        for d in range(dimensions):
            taste[d] = 0
        for k in range(max(request.start, request.end - _LOOK_BACK), request.end):
            count += _add(taste, meanings, slots[requests.reads[k].article])
        # A history spans weeks, so it is compared with the origin, the long-run average, and not with today's news.
        for d in range(dimensions):
            taste[d] /= count + _PRIOR_READS
        for position in range(request.count):
            slot = slots[requests.candidates[index, position]]
            like_history = like_audience = np.float32(0)
            for d in range(dimensions):
                like_history += taste[d] * meanings[slot, d]
                like_audience += taste[d] * audiences[slot, d]
            out[_LIKE_HISTORY, index, position] = like_history * _HISTORY_SCALE
            out[_LIKE_AUDIENCE, index, position] = (
                like_audience * _AUDIENCE_SCALE / (audiences[slot, dimensions] + _PRIOR_READERS)
            )
