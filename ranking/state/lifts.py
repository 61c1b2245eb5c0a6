"""How many of an article's readers had some mark, beside how many would if everyone were as likely to read it."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Doubles, Floats, Records, Rows, grown, kernel
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.hot_articles import HotArticles, Seating, claim
from ranking.stored import Stored

NO_MARK = 0
LIFT_POWER = 4  # lifts lie close to 1, and the examples keep logarithms only roughly
_OBSERVED, _EXPECTED = range(2)
_MOST_ARTICLES = 1 << 12
_STEPS = 256
_CROWD_DRIFT = np.float32(1 / 200)
_NEVER_DENORMAL = np.float32(1e-12)


class _Table(NamedTuple):
    seating: Seating
    faded_at: Doubles  # [entries] in news time
    counts: Floats  # [entries, observed and expected, marks]
    lifts: Records  # [entries, marks] in steps of 1/256, small enough for the processor's cache
    crowd: Floats  # [marks] the share of the latest reads that had each
    half_life: float
    prior: np.float32


class Lifts:
    _articles: Stored[HotArticles]
    _faded_at: Stored[Doubles]
    _counts: Stored[Floats]
    _lifts: Stored[Records]
    _crowd: Stored[Floats]

    def __init__(self, marks: int, half_life: float, prior: float) -> None:
        self._articles = HotArticles(_MOST_ARTICLES)
        self._faded_at = np.zeros(1, np.float64)
        self._counts = np.zeros((1, 2, marks), np.float32)
        self._lifts = np.full((1, marks), _STEPS, np.uint16)
        self._crowd = np.zeros(marks, np.float32)
        self._half_life, self._prior = half_life, np.float32(prior)

    def run(self, views: Views, requests: Requests, counted: Rows, asked: Rows, ends: Rows, out: Floats) -> None:
        """Counts the marks [pageviews, any] of first reads.

        Plane p of `out` gets the mean lift of the marks asked[list, ends[p - 1] : ends[p]].
        """
        seating, entries = self._articles.seating_for(len(requests.facts))
        self._faded_at, self._counts = grown(self._faded_at, entries), grown(self._counts, entries)
        self._lifts = grown(self._lifts, entries)
        table = _Table(seating, self._faded_at, self._counts, self._lifts, self._crowd, self._half_life, self._prior)
        _run(table, views, requests, counted, asked, ends, np.empty(out.shape[2], np.int32), out)


@kernel
def _count(table: _Table, article: int, marks: Rows, news_time: float) -> None:
    entry, is_new = claim(table.seating, article)
    observed, expected, crowd = table.counts[entry, _OBSERVED], table.counts[entry, _EXPECTED], table.crowd
    elapsed = (news_time - table.faded_at[entry]) / table.half_life
    if is_new or elapsed > 0.1:
        table.faded_at[entry], decay = news_time, np.float32(0 if is_new or elapsed > 20 else np.exp2(-elapsed))
        for mark in range(len(crowd)):
            observed[mark] = observed[mark] * decay + _NEVER_DENORMAL
            expected[mark] *= decay
    for mark in range(len(crowd)):
        expected[mark] += crowd[mark]
        crowd[mark] = crowd[mark] * (np.float32(1) - _CROWD_DRIFT) + _NEVER_DENORMAL
    for k in range(len(marks)):
        if marks[k] != NO_MARK:
            observed[marks[k]] += 1
            crowd[marks[k]] += _CROWD_DRIFT
    lifts, prior = table.lifts[entry], table.prior
    for mark in range(len(crowd)):
        steps = np.float32(_STEPS) * (observed[mark] + prior) / (expected[mark] + prior) + np.float32(0.5)
        lifts[mark] = np.int32(min(max(steps, np.float32(1)), np.float32(0xFFFF)))


@kernel
def _mean_lifts(lifts: Records, entries: Rows, marks: Rows, out: Floats) -> None:
    """A missing mark has a lift of 1, so those at the end need no lookup."""
    known = 0
    for k in range(len(marks)):
        known = k + 1 if marks[k] != NO_MARK else known
    for position in range(len(out)):
        out[position] = _STEPS * (len(marks) - known)
    for position in range(len(out) if known else 0):
        entry, steps = np.uint32(entries[position]), 0
        for k in range(known):
            steps += lifts[entry, np.uint32(marks[k])]
        out[position] += np.float32(steps)
    scale = np.float32(1 / (_STEPS * len(marks)))
    for position in range(len(out)):
        out[position] = (out[position] * scale) ** LIFT_POWER


@kernel
def _run(
    table: _Table, views: Views, requests: Requests, counted: Rows, asked: Rows, ends: Rows, entries: Rows, out: Floats
) -> None:
    for i in range(len(views.article)):
        if views.counted[i]:
            _count(table, views.article[i], counted[i], views.news_time[i])
        index = views.request_index[i]
        if index == NO_REQUEST:
            continue
        for position in range(len(entries)):
            entries[position] = table.seating.entry_of[requests.candidates[index, position]]
        for plane in range(len(ends)):
            start = ends[plane - 1] if plane else 0
            _mean_lifts(table.lifts, entries, asked[index, start : ends[plane]], out[plane, index])
