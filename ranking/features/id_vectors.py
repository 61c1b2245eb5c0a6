"""Vectors that know nothing of an article but who reads it, learnt at every click.

An article has one as a candidate, one as the article being read, and one as part of a history. A click takes one
Adagrad step on a softmax against what others have just read, so the vectors learn taste and not popularity.
"""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats, Longs, Rows, grown, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.hot_articles import HotArticles, Seating, claim
from ranking.state.trails import TRAIL_LENGTH
from ranking.stored import Stored

_FEATURES = Features()
_MATCH_CURRENT = _FEATURES.add("id_match_current", "read_next")
_MATCH_HISTORY = _FEATURES.add("id_match_history", "taste")

_ROLES, _CURRENT, _HISTORY = 3, 1, 2  # an entry's first vector is that as a candidate
_READER, _PULL, _ODDS = range(3)  # rows of the scratch
_DIMENSIONS = 64  # quicker than 32, whose loops the compiler unrolls and then fails to vectorise
_MOST_ARTICLES = 1 << 15
_NEGATIVES = 8
_RECENT_CLICKS = 256
_LEARNING_RATE = 0.25
_INITIAL_SIZE = 0.1
_LOOK_BACK = 512
_PRIOR_READS = 20
_PRIME = 2654435761


class _Table(NamedTuple):
    seating: Seating
    vectors: Floats  # [entries * _ROLES, _DIMENSIONS]
    squares: Floats  # [entries * _ROLES] Adagrad's sums
    clicks: Longs  # their count, then a ring of the latest articles


class IdVectors:
    _articles: Stored[HotArticles]
    _vectors: Stored[Floats]
    _squares: Stored[Floats]
    _clicks: Stored[Longs]

    features = _FEATURES

    def __init__(self) -> None:
        self._articles = HotArticles(_MOST_ARTICLES)
        self._vectors = np.zeros((_ROLES, _DIMENSIONS), np.float32)
        self._squares = np.zeros(_ROLES, np.float32)
        self._clicks = np.zeros(1 + _RECENT_CLICKS, np.int64)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        seating, entries = self._articles.seating_for(len(requests.facts))
        self._vectors, self._squares = grown(self._vectors, _ROLES * entries), grown(self._squares, _ROLES * entries)
        table = _Table(seating, self._vectors, self._squares, self._clicks)
        _run(table, views, requests, np.empty((3, _DIMENSIONS), np.float32), np.empty(1 + _NEGATIVES, np.int32), out)
        np.exp(out.clip(-15, 15, out=out), out=out)


@kernel
def _scrambled(number: int) -> int:
    """31 bits that look random."""
    number = ((number ^ (number >> 15)) & 0x7FFFFFFF) * _PRIME
    return (((number ^ (number >> 17)) & 0x7FFFFFFF) * _PRIME >> 16) & 0x7FFFFFFF


@kernel
def _seat(table: _Table, article: int, key: int) -> None:
    """A new article's vectors are drawn from its key, as its row differs from one worker to the next."""
    entry, is_new = claim(table.seating, article)
    for role in range(_ROLES if is_new else 0):
        table.squares[_ROLES * entry + role] = 1
        for d in range(_DIMENSIONS):
            draw = _scrambled((key >> 20) + (role * _DIMENSIONS + d) * 7919) / 2**30 - 1
            table.vectors[_ROLES * entry + role, d] = _INITIAL_SIZE * draw


@kernel
def _dot(own: Floats, row: int, vectors: Floats, place: int) -> np.float32:
    total = np.float32(0)
    for d in range(_DIMENSIONS):
        total += own[np.uint32(row), d] * vectors[np.uint32(place), d]
    return total


@kernel
def _add(totals: Floats, row: int, vectors: Floats, place: int, weight: float) -> None:
    for d in range(_DIMENSIONS):
        totals[np.uint32(row), d] += np.float32(weight) * vectors[np.uint32(place), d]


@kernel
def _clear(totals: Floats, row: int) -> None:
    for d in range(_DIMENSIONS):
        totals[row, d] = 0


@kernel
def _step_size(squares: Floats, place: int, weight: float, square: float) -> float:
    """Along a direction of that mean square."""
    squares[place] += weight * weight * square
    return float(np.float32(weight * _LEARNING_RATE) / np.sqrt(squares[place]))


@kernel
def _draw_rivals(table: _Table, article: int, trail: Rows, rivals: Rows) -> int:
    """The article's entry, and after it those of others that its reader could have chosen. Returns their number."""
    entry_of, count = table.seating.entry_of, 1
    rivals[0] = entry_of[article]
    for n in range(_NEGATIVES):
        other = table.clicks[1 + _scrambled(table.clicks[0] * _NEGATIVES + n) % _RECENT_CLICKS]
        is_read = other == article
        for k in range(TRAIL_LENGTH):
            is_read |= trail[k] == other
        rivals[count] = entry_of[other]
        count += not is_read and entry_of[other] != 0
    return count


@kernel
def _learn(table: _Table, trail: Rows, in_session: bool, rivals: Rows, sums: Floats) -> None:
    vectors, squares, entry_of = table.vectors, table.squares, table.seating.entry_of
    _clear(sums, _READER)
    _clear(sums, _PULL)
    length = 0
    while length < TRAIL_LENGTH and trail[length]:
        length += 1
    share, current = 1 / np.sqrt(length), _ROLES * entry_of[trail[0]] * in_session + _CURRENT
    for k in range(length):
        _add(sums, _READER, vectors, _ROLES * entry_of[trail[k]] + _HISTORY, share)
    _add(sums, _READER, vectors, current, 1.0)
    total = 0.0
    for n in range(len(rivals)):
        sums[_ODDS, n] = np.exp(min(max(float(_dot(sums, _READER, vectors, _ROLES * rivals[n])), -30), 30))
        total += sums[_ODDS, n]
    square = float(_dot(sums, _READER, sums, _READER)) / _DIMENSIONS
    for n in range(len(rivals)):
        place, error = _ROLES * rivals[n], (n == 0) - sums[_ODDS, n] / total
        _add(sums, _PULL, vectors, place, error)
        _add(vectors, place, sums, _READER, _step_size(squares, place, error, square))
    square = float(_dot(sums, _PULL, sums, _PULL)) / _DIMENSIONS
    if current >= _ROLES:
        _add(vectors, current, sums, _PULL, _step_size(squares, current, 1.0, square))
    for k in range(length):
        place = _ROLES * entry_of[trail[k]] + _HISTORY
        if place >= _ROLES:
            _add(vectors, place, sums, _PULL, _step_size(squares, place, share, square))


@kernel
def _run(table: _Table, views: Views, requests: Requests, sums: Floats, rivals: Rows, out: Floats) -> None:
    vectors, entry_of, reads = table.vectors, table.seating.entry_of, requests.reads
    for i in range(len(views.article)):
        article, trail = views.article[i], views.trail[i]
        if views.counted[i]:
            _seat(table, article, requests.facts[article].key)
            if trail[0]:
                _learn(table, trail, views.in_session[i], rivals[: _draw_rivals(table, article, trail, rivals)], sums)
            table.clicks[1 + table.clicks[0] % _RECENT_CLICKS] = article
            table.clicks[0] += 1
        index = views.request_index[i]
        if index == NO_REQUEST:
            continue
        request = requests.records[index]
        length = min(request.end - request.start, _LOOK_BACK)
        _clear(sums, _READER)
        for k in range(request.end - length, request.end):
            _add(sums, _READER, vectors, _ROLES * entry_of[reads[k].article] + _HISTORY, 1.0)
        current = _ROLES * (entry_of[reads[request.end - 1].article] if length else 0) + _CURRENT
        scale = np.float32(20 / (length + _PRIOR_READS))  # to a spread of about 1
        for position in range(out.shape[2]):
            place = _ROLES * entry_of[requests.candidates[index, position]]
            out[_MATCH_CURRENT, index, position] = 2 * _dot(vectors, current, vectors, place)
            out[_MATCH_HISTORY, index, position] = scale * _dot(sums, _READER, vectors, place)
