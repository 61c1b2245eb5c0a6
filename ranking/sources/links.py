"""Which articles are read after, before and together with which: a source of candidates, and their best signal."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Doubles, Floats, Rows, grown, kernel
from ranking.features.declaration import Driver, Features
from ranking.requests import NO_REQUEST, Requests, Views, begin_offers, offer
from ranking.sources.protocol import SourceInputs
from ranking.state.hot_articles import HotArticles, Seating, claim
from ranking.stored import Stored

_AFTER, _BEFORE, _TOGETHER = range(3)
_HALF_LIVES = (2.0, 64.0)
_LINKS = 96  # kept for each article and kind; the weakest makes room
_TOTAL = _LINKS  # the slot after them sums every link, kept or not
_SLOT_MASK = 127
_PASSED = np.int32(-1)  # below every strength
_MOST_ARTICLES = 1 << 15
_TOGETHER_SPAN = 8
_HISTORY_SPAN = 12
_FILLED_FROM = 6  # reads

_FEATURES = Features()


def _declare(name: str, reason: Driver) -> int:
    """Once for each half-life. Returns the number of the pair."""
    _FEATURES.add(f"{name}_short", reason)
    return _FEATURES.add(f"{name}_long", reason) // 2


_COUNT = _declare("follow_count", "read_next")
_FOLLOW = _declare("follow_share", "read_next")
_PRECEDE = _declare("precede_share", "read_next")
_PREVIOUS = _declare("follow_previous", "read_next")
_EARLIER = _declare("follow_earlier", "read_next")
_WITH = _declare("together", "read_next")
_WITH_HISTORY = _declare("together_history", "taste")
_COUNT_FLOOR, _SHARE_FLOOR = 0.03, 1e-3


class _Table(NamedTuple):
    seating: Seating
    origin: Doubles  # [entries] the news time at which an entry's weights are stated
    targets: Rows  # [entries, kinds, _LINKS]
    weights: Floats  # [entries, kinds, half-lives, _LINKS + 1]


class Links:
    _articles: Stored[HotArticles]
    _origin: Stored[Doubles]
    _targets: Stored[Rows]
    _weights: Stored[Floats]

    features = _FEATURES

    def __init__(self) -> None:
        self._articles = HotArticles(_MOST_ARTICLES)
        self._origin = np.zeros(1, np.float64)
        self._targets = np.zeros((1, 3, _LINKS), np.int32)
        self._weights = np.zeros((1, 3, len(_HALF_LIVES), _LINKS + 1), np.float32)
        self._positions: Rows = np.zeros(1, np.int32)

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        views, requests = inputs.views, inputs.requests
        seating, entries = self._articles.seating_for(len(requests.facts))
        self._origin, self._targets = grown(self._origin, entries), grown(self._targets, entries)
        self._weights, self._positions = grown(self._weights, entries), grown(self._positions, len(requests.facts))
        table = _Table(seating, self._origin, self._targets, self._weights)
        sums = np.zeros((len(_FEATURES) // 2, _LINKS + out.shape[2], len(_HALF_LIVES)), np.float32)
        _run(table, views, requests, inputs.quotas.follow, self._positions, np.empty(_LINKS, np.int32), sums, out)


@kernel
def _entry(table: _Table, article: int, news_time: float) -> int:
    entry, is_new = claim(table.seating, article)
    if is_new:
        table.origin[entry] = -np.inf
        for kind in range(3):
            for k in range(_LINKS):
                table.targets[entry, kind, k] = 0
    age = news_time - table.origin[entry]
    if age > 16 * _HALF_LIVES[0]:
        table.origin[entry] = news_time
        for h in range(len(_HALF_LIVES)):
            decay = np.float32(np.exp2(-age / _HALF_LIVES[h]))
            for kind in range(3):
                for k in range(_LINKS + 1):
                    weight = table.weights[entry, kind, h, k] * decay
                    table.weights[entry, kind, h, k] = weight if weight > 1e-20 else 0  # denormal numbers are slow
    return int(entry)


@kernel
def _ordered(strength: float, slot: int) -> np.int32:
    """A strength's leading bits, then its slot. The processor finds the largest of many integers at once."""
    return np.int32(np.float32(strength).view(np.int32) & ~_SLOT_MASK | slot)


@kernel
def _link(table: _Table, kind: int, source: int, target: int, weight: float, news_time: float) -> None:
    entry = _entry(table, source, news_time)
    targets, weights = table.targets[entry, kind], table.weights[entry, kind]
    age = news_time - table.origin[entry]
    short, long = np.exp2(age / _HALF_LIVES[0]), np.exp2(age / _HALF_LIVES[1])
    slot = -1
    for k in range(_LINKS):
        slot = max(slot, k if targets[k] == target else -1)
    if slot < 0:
        weakest, fading = _ordered(np.inf, 0), np.float32(long / short)
        for k in range(_LINKS):
            weakest = min(weakest, _ordered(weights[0, k] * fading + weights[1, k], k))
        slot = int(weakest & _SLOT_MASK)
        targets[slot], weights[0, slot], weights[1, slot] = target, 0, 0
    for k in (slot, _TOTAL):
        weights[0, k] += weight * short
        weights[1, k] += weight * long


@kernel
def _offer_strongest(
    table: _Table, requests: Requests, index: int, kind: int, source: int, quota: int, news_time: float, order: Rows
) -> None:
    entry, request = table.seating.entry_of[source], requests.records[index]
    targets, weights = table.targets[entry, kind], table.weights[entry, kind]
    age, wanted = news_time - table.origin[entry], min(request.count + quota, requests.candidates.shape[1])
    if request.count == wanted:
        return
    short, marks = np.float32(4 * np.exp2(age / _HALF_LIVES[1] - age / _HALF_LIVES[0])), requests.marks
    for k in range(_LINKS):
        is_new = marks[np.uint32(targets[k])] != marks[0]
        strength = weights[0, k] * short + weights[1, k]
        order[k] = _ordered(strength, _SLOT_MASK - k) if is_new else _PASSED  # of equals, the first slot wins
    while request.count < wanted:
        strongest = _PASSED
        for k in range(_LINKS):
            strongest = max(strongest, order[k])
        if strongest == _PASSED:
            return
        for k in range(_LINKS):
            order[k] = _PASSED if order[k] == strongest else order[k]
        offer(requests, index, targets[_SLOT_MASK - (strongest & _SLOT_MASK)])


@kernel
def _add(
    table: _Table,
    kind: int,
    source: int,
    weight: float,
    as_share: bool,
    news_time: float,
    positions: Rows,
    sums: Floats,
) -> None:
    entry = table.seating.entry_of[source]
    if entry == 0:
        return
    targets, weights = table.targets[entry, kind], table.weights[entry, kind]
    age = news_time - table.origin[entry]
    short, long = np.exp2(-age / _HALF_LIVES[0]), np.exp2(-age / _HALF_LIVES[1])
    if as_share:
        short /= weights[0, _TOTAL] * short + 2
        long /= weights[1, _TOTAL] * long + 2
    short_weight, long_weight = np.float32(short * weight), np.float32(long * weight)
    for k in range(_LINKS):
        # What is no candidate goes to a row of its own before theirs, which is quicker than a branch.
        row = np.uint32(max(positions[np.uint32(targets[k])], k))
        sums[row, 0] += weights[0, k] * short_weight
        sums[row, 1] += weights[1, k] * long_weight


@kernel
def _observe(table: _Table, views: Views, i: int) -> None:
    article, news_time = views.article[i], views.news_time[i]
    if views.in_session[i]:
        _link(table, _AFTER, views.trail[i, 0], article, 1.0, news_time)
        _link(table, _BEFORE, article, views.trail[i, 0], 1.0, news_time)
    for k in range(_TOGETHER_SPAN):
        other = views.trail[i, k]
        if other:
            _link(table, _TOGETHER, other, article, 0.85**k, news_time)
            _link(table, _TOGETHER, article, other, 0.5 * 0.85**k, news_time)


@kernel
def _run(
    table: _Table, views: Views, requests: Requests, quota: int, positions: Rows, order: Rows, sums: Floats, out: Floats
) -> None:
    for i in range(len(views.article)):
        if views.counted[i]:
            _observe(table, views, i)
        index, now = views.request_index[i], views.news_time[i]
        if index == NO_REQUEST:
            continue
        request = requests.records[index]
        begin_offers(requests, index)
        for back in range(min(request.end - request.start, 3)):
            source = requests.reads[request.end - 1 - back].article
            _offer_strongest(table, requests, index, _AFTER, source, quota >> back, now, order)
            _offer_strongest(table, requests, index, _TOGETHER, source, quota >> 1, now, order)
        for back in range(min(request.end - request.start, _FILLED_FROM)):  # a quiet site has room left
            source = requests.reads[request.end - 1 - back].article
            _offer_strongest(table, requests, index, _TOGETHER, source, quota >> 1, now, order)
        _describe(table, requests, index, now, positions, sums, out)


@kernel
def _describe(
    table: _Table, requests: Requests, index: int, now: float, positions: Rows, sums: Floats, out: Floats
) -> None:
    request = requests.records[index]
    for position in range(request.count):
        positions[requests.candidates[index, position]] = _LINKS + position
    for back in range(min(request.end - request.start, _HISTORY_SPAN)):
        source = requests.reads[request.end - 1 - back].article
        if back == 0:
            _add(table, _AFTER, source, 1.0, False, now, positions, sums[_COUNT])
            _add(table, _BEFORE, source, 1.0, True, now, positions, sums[_PRECEDE])
        if back < 6:
            pair = _FOLLOW if back == 0 else _PREVIOUS if back == 1 else _EARLIER
            _add(table, _AFTER, source, 1.0, True, now, positions, sums[pair])
        _add(table, _TOGETHER, source, 0.9**back, True, now, positions, sums[_WITH if back == 0 else _WITH_HISTORY])
    for position in range(request.count):
        positions[requests.candidates[index, position]] = 0
    for pair in range(len(sums)):
        floor = np.float32(_COUNT_FLOOR if pair == _COUNT else _SHARE_FLOOR)
        for position in range(out.shape[2]):
            for h in range(len(_HALF_LIVES)):
                out[2 * pair + h, index, position] = floor + sums[pair, _LINKS + position, h]
                sums[pair, _LINKS + position, h] = 0
