"""Which articles are read after, before and together with which: a source of candidates, and their best signal."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Bools, Doubles, Floats, Rows, grown, kernel
from ranking.batch import NO_LIST, Lists, Views, begin_offers, is_barred, is_restricted, offer, qualifies

_AFTER, _BEFORE, _TOGETHER = range(3)
_HALF_LIVES = (2.0, 64.0)
_LINKS = 96  # kept for each article and kind; the weakest makes room
_TOTAL = _LINKS  # the slot after them sums every link, kept or not
_MOST_ARTICLES = 1 << 15
_TOGETHER_SPAN = 8
_HISTORY_SPAN = 12

FEATURES = (
    "follow_count_short",
    "follow_count_long",
    "follow_share_short",
    "follow_share_long",
    "precede_share_short",
    "precede_share_long",
    "follow_previous_short",
    "follow_previous_long",
    "follow_earlier_short",
    "follow_earlier_long",
    "together_short",
    "together_long",
    "together_history_short",
    "together_history_long",
)
_COUNT, _FOLLOW, _PRECEDE, _PREVIOUS, _EARLIER, _WITH, _WITH_HISTORY = range(0, len(FEATURES), 2)
_COUNT_FLOOR, _SHARE_FLOOR = 0.03, 1e-3
_FLOORS = np.array([_COUNT_FLOOR] * 2 + [_SHARE_FLOOR] * (len(FEATURES) - 2), np.float32)


class _Table(NamedTuple):
    entry_of: Rows  # [articles] 0 for none
    owner: Rows  # [entries]; owner[0] is the hand that sweeps for an entry to reuse
    recently_used: Bools
    origin: Doubles  # [entries] the news time at which an entry's weights are stated
    targets: Rows  # [entries, kinds, _LINKS]
    weights: Floats  # [entries, kinds, half-lives, _LINKS + 1]


class Links:
    def __init__(self) -> None:
        self._table = _Table(
            np.zeros(1, np.int32),
            np.zeros(1, np.int32),
            np.zeros(1, np.bool_),
            np.zeros(1, np.float64),
            np.zeros((1, 3, _LINKS), np.int32),
            np.zeros((1, 3, len(_HALF_LIVES), _LINKS + 1), np.float32),
        )
        self._positions: Rows = np.zeros(1, np.int32)

    def offer_and_describe(self, views: Views, lists: Lists, follow_quota: int, out: Floats) -> None:
        """Takes the candidates' remaining room, so it runs after every other source."""
        articles = len(lists.facts)
        if articles > len(self._positions):
            entries = min(articles, _MOST_ARTICLES)
            entry_of, *columns = self._table
            self._table = _Table(grown(entry_of, articles), *(grown(column, entries) for column in columns))  # type: ignore[arg-type]
            self._positions = grown(self._positions, articles)
        out[:] = _FLOORS[:, None, None]
        _run(self._table, views, lists, follow_quota, self._positions, np.empty(_LINKS, np.float32), out)


@kernel
def _entry(table: _Table, article: int, news_time: float) -> int:
    entry = table.entry_of[article]
    while entry == 0:
        hand = table.owner[0] % (_MOST_ARTICLES - 1) + 1
        table.owner[0] = hand
        if table.recently_used[hand]:
            table.recently_used[hand] = False
            continue
        table.entry_of[table.owner[hand]] = 0
        entry = hand
        table.entry_of[article], table.owner[entry], table.origin[entry] = entry, article, -np.inf
        for kind in range(3):
            for k in range(_LINKS):
                table.targets[entry, kind, k] = 0
    table.recently_used[entry] = True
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
def _link(table: _Table, kind: int, source: int, target: int, weight: float, news_time: float) -> None:
    entry = _entry(table, source, news_time)
    targets, weights = table.targets[entry, kind], table.weights[entry, kind]
    age = news_time - table.origin[entry]
    short, long = np.exp2(age / _HALF_LIVES[0]), np.exp2(age / _HALF_LIVES[1])
    slot = -1
    for k in range(_LINKS):
        slot = max(slot, k if targets[k] == target else -1)
    if slot < 0:
        weakest = np.inf
        for k in range(_LINKS):
            strength = weights[0, k] * (long / short) + weights[1, k]
            if strength < weakest:
                slot, weakest = k, strength
        targets[slot], weights[0, slot], weights[1, slot] = target, 0, 0
    for k in (slot, _TOTAL):
        weights[0, k] += weight * short
        weights[1, k] += weight * long


@kernel
def _offer_strongest(
    table: _Table, lists: Lists, index: int, kind: int, source: int, quota: int, news_time: float, strengths: Floats
) -> None:
    entry = table.entry_of[source]
    targets, weights = table.targets[entry, kind], table.weights[entry, kind]
    age = news_time - table.origin[entry]
    short = 4 * np.exp2(age / _HALF_LIVES[1] - age / _HALF_LIVES[0])
    available = 0
    for k in range(_LINKS):
        usable = qualifies(lists, index, targets[k])
        strengths[k] = weights[0, k] * short + weights[1, k] if usable else -1
        available += usable
    for k in range(_LINKS if is_restricted(lists, index) else 0):
        if strengths[k] >= 0 and is_barred(lists, index, targets[k]):
            strengths[k], available = -1, available - 1
    for _ in range(min(quota, available, lists.candidates.shape[1] - lists.asks[index].count)):
        best, most = 0, np.float32(-1)
        for k in range(_LINKS):
            if strengths[k] > most:
                best, most = k, strengths[k]
        strengths[best] = -1
        offer(lists, index, targets[best])


@kernel
def _add(
    table: _Table,
    kind: int,
    source: int,
    weight: float,
    as_share: bool,
    news_time: float,
    positions: Rows,
    short_out: Floats,
    long_out: Floats,
) -> None:
    entry = table.entry_of[source]
    if entry == 0:
        return
    targets, weights = table.targets[entry, kind], table.weights[entry, kind]
    age = news_time - table.origin[entry]
    short, long = np.exp2(-age / _HALF_LIVES[0]), np.exp2(-age / _HALF_LIVES[1])
    if as_share:
        short /= weights[0, _TOTAL] * short + 2
        long /= weights[1, _TOTAL] * long + 2
    for k in range(_LINKS):
        position = positions[targets[k]] - 1
        if position >= 0:
            short_out[position] += weights[0, k] * short * weight
            long_out[position] += weights[1, k] * long * weight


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
    table: _Table, views: Views, lists: Lists, follow_quota: int, positions: Rows, scratch: Floats, out: Floats
) -> None:
    for i in range(len(views.article)):
        if views.counted[i]:
            _observe(table, views, i)
        index, now = views.list_index[i], views.news_time[i]
        if index == NO_LIST:
            continue
        ask = lists.asks[index]
        span = min(ask.end - ask.start, _HISTORY_SPAN)
        begin_offers(lists, index)
        for back in range(min(span, 3)):
            source = lists.reads[ask.end - 1 - back].article
            _offer_strongest(table, lists, index, _AFTER, source, follow_quota >> back, now, scratch)
            _offer_strongest(table, lists, index, _TOGETHER, source, follow_quota >> 1, now, scratch)
        for position in range(ask.count):
            positions[lists.candidates[index, position]] = position + 1
        for back in range(span):
            source = lists.reads[ask.end - 1 - back].article
            if back == 0:
                _add(table, _AFTER, source, 1.0, False, now, positions, out[_COUNT, index], out[_COUNT + 1, index])
                _add(table, _BEFORE, source, 1.0, True, now, positions, out[_PRECEDE, index], out[_PRECEDE + 1, index])
            if back < 6:
                plane = _FOLLOW if back == 0 else _PREVIOUS if back == 1 else _EARLIER
                _add(table, _AFTER, source, 1.0, True, now, positions, out[plane, index], out[plane + 1, index])
            plane = _WITH if back == 0 else _WITH_HISTORY
            _add(table, _TOGETHER, source, 0.9**back, True, now, positions, out[plane, index], out[plane + 1, index])
        for position in range(ask.count):
            positions[lists.candidates[index, position]] = 0
