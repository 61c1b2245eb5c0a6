"""Where readers went from this article: a moment ago, after the same article before it, or from the same referrer."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Doubles, Floats, Longs, Rows, grown, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.traits import REFERRER
from ranking.stored import Stored

_FEATURES = Features()
_FAST = _FEATURES.add("next_just_now", "read_next")
_AFTER_TWO = _FEATURES.add("next_after_two", "read_next")
_BY_REFERRER = _FEATURES.add("next_by_referrer", "read_next")
_HALF_LIVES = (0.25, 16.0, 4.0)
_KINDS = len(_FEATURES)
_SITUATIONS = 1 << 16
_TARGETS = 32
_FLOOR = 4e-3
_UNKNOWN = 0


class _Table(NamedTuple):
    situations: Longs
    stated_at: Doubles  # in news time
    targets: Rows
    weights: Floats  # the last column sums every target, kept or not


class Transitions:
    _situations: Stored[Longs]
    _stated_at: Stored[Doubles]
    _targets: Stored[Rows]
    _weights: Stored[Floats]

    features = _FEATURES

    def __init__(self) -> None:
        self._situations = np.zeros(0, np.int64)
        self._stated_at = np.zeros(0, np.float64)
        self._targets = np.zeros((0, _TARGETS), np.int32)
        self._weights = np.zeros((0, _TARGETS + 1), np.float32)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        self._situations, self._stated_at = grown(self._situations, _SITUATIONS), grown(self._stated_at, _SITUATIONS)
        self._targets, self._weights = grown(self._targets, _SITUATIONS), grown(self._weights, _SITUATIONS)
        out.fill(_FLOOR)
        _run(_Table(self._situations, self._stated_at, self._targets, self._weights), views, requests, out)


@kernel
def _situation(kind: int, current_key: int, previous_key: int, traits: Rows) -> int:
    detail = 1 if kind == _FAST else previous_key >> 1 if kind == _AFTER_TWO else traits[REFERRER]
    return current_key ^ (((detail & 0xFFFFFFFFFF) * _KINDS + kind) * 40503) if detail and current_key else _UNKNOWN


@kernel
def _find(table: _Table, situation: int) -> int:
    """Each situation has two places. Without either, it gets the one that was used longer ago."""
    first = situation % _SITUATIONS
    second = first ^ 1
    if table.situations[first] == situation or table.situations[second] == situation:
        return first if table.situations[first] == situation else second
    return first if table.stated_at[first] <= table.stated_at[second] else second


@kernel
def _count(table: _Table, situation: int, article: int, news_time: float, half_life: float) -> None:
    place = _find(table, situation)
    targets, weights = table.targets[place], table.weights[place]
    decay = np.float32(
        np.exp2((table.stated_at[place] - news_time) / half_life) * (table.situations[place] == situation)
    )
    table.situations[place], table.stated_at[place] = situation, news_time
    for k in range(_TARGETS + 1):
        weights[k] = weights[k] * decay if weights[k] * decay > 1e-6 else 0  # denormal numbers are slow
    slot = 0
    for k in range(_TARGETS):
        if targets[k] == article:
            slot = k
            break
        slot = k if weights[k] < weights[slot] else slot
    weights[slot] = 1 + weights[slot] * (targets[slot] == article)
    weights[_TARGETS] += 1
    targets[slot] = article


@kernel
def _run(table: _Table, views: Views, requests: Requests, out: Floats) -> None:
    facts, reads = requests.facts, requests.reads
    for i in range(len(views.article)):
        index, now = views.request_index[i], views.news_time[i]
        is_onward = views.counted[i] & views.in_session[i]
        for kind in range(_KINDS * is_onward):
            current, previous = facts[views.trail[i, 0]].key, facts[views.trail[i, 1]].key
            situation = _situation(kind, current, previous, views.traits.when_choosing[i])
            if situation != _UNKNOWN:
                _count(table, situation, views.article[i], now, _HALF_LIVES[kind])
        if index == NO_REQUEST:
            continue
        request = requests.records[index]
        current = facts[reads[request.end - 1].article].key if request.end > request.start else 0
        previous = facts[reads[request.end - 2].article].key if request.end > request.start + 1 else 0
        for kind in range(_KINDS):
            situation = _situation(kind, current, previous, views.traits.now[i])
            place = _find(table, situation)
            if situation == _UNKNOWN or table.situations[place] != situation:
                continue
            decay = np.exp2((table.stated_at[place] - now) / _HALF_LIVES[kind])
            scale = np.float32(decay / (table.weights[place, _TARGETS] * decay + 2))
            plane, candidates = out[kind, index], requests.candidates[index]
            for k in range(_TARGETS):
                target, share = table.targets[place, k], table.weights[place, k] * scale
                for position in range(len(candidates) if share > 0 else 0):
                    plane[position] += share if candidates[position] == target else np.float32(0)
