"""Fills the free slots with the best candidates that the variety rules let in.

All but the paywall's share and the rule against twins give way before a list is short.
"""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats, Records, Rows, kernel
from ranking.requests import Requests
from ranking.rules.category_cap import exceeds_cap
from ranking.rules.draft import FREE, Draft
from ranking.rules.paywall import exceeds_share
from ranking.rules.same_story import repeats_story
from ranking.rules.twins import has_twin_among

ALL_RULES, STORIES_ONLY, NO_RULES = range(3)


class Variety(NamedTuple):
    category_cap: int
    distinct_stories: bool
    fingerprints: Records
    lengths: Rows


@kernel
def lets_in(
    variety: Variety, rules: int, requests: Requests, index: int, article: int, listed: Rows, count: int
) -> bool:
    if rules == ALL_RULES and exceeds_cap(requests, variety.category_cap, article, listed, count):
        return False
    if exceeds_share(requests, index, variety.lengths[index], article, listed, count):
        return False
    if not variety.distinct_stories:
        return True
    if has_twin_among(requests.facts, article, listed, count):
        return False
    return rules == NO_RULES or not repeats_story(
        variety.fingerprints, article, listed, count, requests.reads, requests.records[index]
    )


@kernel
def gather_placed(draft: Draft, requests: Requests, index: int, listed: Rows) -> int:
    count = 0
    for slot in range(draft.lengths[index]):
        if draft.positions[index, slot] != FREE:
            listed[count] = requests.candidates[index, draft.positions[index, slot]]
            count += 1
    return count


def fill(draft: Draft, requests: Requests, variety: Variety) -> None:
    listed, picks = np.empty((2, draft.positions.shape[1]), np.int32)
    _fill(draft, requests, variety, listed, picks, np.empty(requests.candidates.shape[1], np.float32))


@kernel
def _fill(draft: Draft, requests: Requests, variety: Variety, listed: Rows, picks: Rows, left: Floats) -> None:
    for index in range(len(requests.records)):
        candidates, length = requests.records[index].count, draft.lengths[index]
        count = placed = gather_placed(draft, requests, index, listed)
        for rules in range(NO_RULES + 1):
            if count == min(length, candidates):
                break
            for position in range(candidates):
                score = draft.scores[index, position]
                left[position] = score if score > -1e30 else -1e30  # not even NaN keeps a candidate out
            for slot in range(length):
                if draft.positions[index, slot] != FREE:
                    left[draft.positions[index, slot]] = -np.inf
            for k in range(count - placed):
                left[picks[k]] = -np.inf
            while count < length:
                best = _take_best(left, candidates)
                if best == FREE:
                    break
                if lets_in(variety, rules, requests, index, requests.candidates[index, best], listed, count):
                    _insert_by_score(draft.scores, index, picks, count - placed, best)
                    listed[count] = requests.candidates[index, best]
                    count += 1
        _merge(draft.positions, index, length, picks, count - placed)


@kernel
def _take_best(left: Floats, count: int) -> int:
    best, most = FREE, np.float32(-np.inf)
    for position in range(count):
        if left[position] > most:
            best, most = position, left[position]
    if best != FREE:
        left[best] = -np.inf
    return best


@kernel
def _insert_by_score(scores: Floats, index: int, picks: Rows, place: int, position: int) -> None:
    while place > 0 and scores[index, picks[place - 1]] < scores[index, position]:
        picks[place] = picks[place - 1]
        place -= 1
    picks[place] = position


@kernel
def _merge(positions: Rows, index: int, length: int, picks: Rows, pick_count: int) -> None:
    """If the picks run out, what was placed further down moves up."""
    used = end = 0
    for slot in range(length):
        position, positions[index, slot] = positions[index, slot], FREE
        if position == FREE and used < pick_count:
            position, used = picks[used], used + 1
        if position != FREE:
            positions[index, end], end = position, end + 1
