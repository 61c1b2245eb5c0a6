"""How often a reader has probably seen an article and passed it over.

Logs seldom say what was on the page, but what everyone else clicked at that time was surely there.
"""

import numpy as np

from ranking.arrays import Floats, Longs, Rows, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.clock import MINUTE_MS, SESSION_GAP_MS
from ranking.stored import Stored

_FEATURES = Features()
_SKIPPED_THIS_VISIT = _FEATURES.add("skipped_this_visit", "new")
_SKIPPED_LAST_VISIT = _FEATURES.add("skipped_last_visit", "new")
_SKIPPED_EARLIER = _FEATURES.add("skipped_earlier", "new")
_MOST_PROMINENT = _FEATURES.add("most_prominent")
_BY_VISIT = _SKIPPED_THIS_VISIT, _SKIPPED_LAST_VISIT, _SKIPPED_EARLIER

_PERIOD_MS = 15 * MINUTE_MS
_PERIODS = 192
_COLUMNS = 1 << 13  # rows are numbered as articles arrive, so those that share a column are far apart in age
_LOOK_BACK = 48
_FLOOR = 2e-3


class Skips:
    _periods: Stored[Longs]
    _reads: Stored[Floats]  # the last column is their sum

    features = _FEATURES

    def __init__(self) -> None:
        self._periods = np.zeros(_PERIODS, np.int64)
        self._reads = np.zeros((_PERIODS, _COLUMNS + 1), np.float32)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        out.fill(_FLOOR)
        _run(self._periods, self._reads, views, requests, out)


@kernel
def _add_period(
    counts: Floats, candidates: Rows, chances: int, is_past: bool, skipped: Floats, prominent: Floats
) -> None:
    scale = np.float32(1 / (counts[_COLUMNS] + 10))
    for position in range(len(candidates)):
        share = counts[np.uint32(candidates[position] & (_COLUMNS - 1))] * scale
        skipped[position] += share * np.float32(chances)
        prominent[position] = max(prominent[position], share * np.float32(is_past) + np.float32(_FLOOR))


@kernel
def _run(periods: Longs, counts: Floats, views: Views, requests: Requests, out: Floats) -> None:
    reads = requests.reads
    for i in range(len(views.article)):
        if views.counted[i]:
            period = views.now_ms[i] // _PERIOD_MS
            slot = period % _PERIODS
            if periods[slot] != period:
                periods[slot] = period
                for column in range(_COLUMNS + 1):
                    counts[slot, column] = 0
            counts[slot, views.article[i] % _COLUMNS] += 1
            counts[slot, _COLUMNS] += 1
        index = views.request_index[i]
        if index == NO_REQUEST:
            continue
        request = requests.records[index]
        first = max(request.start, request.end - _LOOK_BACK)
        visit = chances = 0
        for k in range(request.end - 1, first - 1, -1):
            chances += 1
            period = reads[k].ms // _PERIOD_MS
            if k > first and reads[k - 1].ms // _PERIOD_MS == period:
                continue
            slot = period % _PERIODS
            if periods[slot] == period:
                skipped, prominent = out[_BY_VISIT[min(visit, 2)], index], out[_MOST_PROMINENT, index]
                _add_period(
                    counts[slot], requests.candidates[index, : request.count], chances, visit > 0, skipped, prominent
                )
            chances = 0
            visit += k > first and reads[k].ms - reads[k - 1].ms > SESSION_GAP_MS
