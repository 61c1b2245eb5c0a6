"""Why an item is in its list: what drove its score, unless a rule put it there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from messages.recommendations import REASONS, Strategy
from ranking.arrays import Bools, Floats, Rows, kernel
from ranking.candidates import Candidates
from ranking.features.declaration import DRIVERS
from ranking.features.text import TEXT_PLANES
from ranking.relatedness import Relations, related_read, relations_of
from ranking.requests import Requests
from ranking.rules.draft import FREE, Draft
from ranking.sources.popular import UNCHARTED
from ranking.state.recency import is_being_read, is_dormant
from ranking.strategies import STRATEGIES, Drivers, ModelScores, follow_terms

TASTE, READ_NEXT, TRENDING, NEW, FILLER, PINNED, BOOSTED, EXPLORATION = map(
    REASONS.index, ("taste", "read_next", "trending", "new", "filler", "pinned", "boosted", "exploration")
)
_FUSED, _MARS, _SEQUENCE, _FOLLOW = map(STRATEGIES.index, ("fused", "mars", "sequence", "follow"))
_OF_DRIVERS = tuple(REASONS.index(driver) for driver in DRIVERS)
_LEAST_READ = np.log(UNCHARTED + 0.05)  # one read, some half-lives ago
_LEAST_FOLLOWED = 0.2  # above the floor of the counts

# Stand-ins of the right types, for what no list of the batch has been ordered by.
_NO_FLAGS, _NO_ROWS, _NO_FLOATS = np.zeros((0, 0), np.bool_), np.zeros((0, 0), np.int32), np.zeros((0, 0), np.float32)
_NO_DRIVERS = Drivers(_NO_ROWS, np.zeros((0, 0, 0), np.float32))


class Explained(NamedTuple):
    """The items of all lists, one list after another."""

    ends: Rows  # [lists]
    articles: Rows
    scores: Floats
    reasons: Rows  # numbers among REASONS
    because: Rows  # a read that is clearly related; else 0


class _Evidence(NamedTuple):
    strategies: Rows  # [lists] numbers among STRATEGIES
    portal_reads: Floats  # [lists, width], like the next two
    is_followed: Bools
    has_text: Floats
    drivers: Drivers
    relations: Relations
    new_for_ms: float


def explain(
    candidates: Candidates, model: ModelScores | None, used: Sequence[Strategy], draft: Draft, new_for_ms: float
) -> Explained:
    is_followed: Bools = _NO_FLAGS
    if "follow" in used:
        followed, popular = follow_terms(candidates)
        is_followed = followed > np.maximum(popular, _LEAST_FOLLOWED)
    evidence = _Evidence(
        np.array([*map(STRATEGIES.index, used)], np.int32),
        candidates.feature("portal_reads"),
        is_followed,
        _NO_FLOATS if model is None or model.text is None else model.text[TEXT_PLANES["has_text"]],
        (model and model.drivers) or _NO_DRIVERS,
        relations_of(candidates, model and model.meanings),
        float(new_for_ms),
    )
    most = draft.positions.size
    articles, reasons, because = np.zeros((3, most), np.int32)
    out = Explained(np.empty(len(used), np.int32), articles, np.zeros(most, np.float32), reasons, because)
    _explain(candidates.requests, draft, evidence, out)
    return out


@kernel
def _explain(requests: Requests, draft: Draft, evidence: _Evidence, out: Explained) -> None:
    item = 0
    for index in range(len(requests.records)):
        for slot in range(draft.lengths[index]):
            position = draft.positions[index, slot]
            if position == FREE:
                break
            article = requests.candidates[index, position]
            reason = draft.reasons[index, position] or _reason(requests, evidence, index, position)
            out.articles[item], out.scores[item], out.reasons[item] = article, draft.scores[index, position], reason
            if reason in (TASTE, READ_NEXT):
                out.because[item] = related_read(requests, evidence.relations, index, position)
            item += 1
        out.ends[index] = item


@kernel
def _reason(requests: Requests, evidence: _Evidence, index: int, position: int) -> int:
    strategy, request, article = (
        evidence.strategies[index],
        requests.records[index],
        requests.facts[requests.candidates[index, position]],
    )
    if is_dormant(article, request):
        return FILLER
    is_read = is_being_read(article, request)
    is_new = article.born_ms == 0 or request.now_ms - article.born_ms <= evidence.new_for_ms
    driver = _strongest_driver(evidence.drivers, index, position, is_read, is_new)
    if strategy == _FUSED and driver >= 0:
        return _OF_DRIVERS[driver]
    if strategy in (_MARS, _SEQUENCE) and evidence.has_text[index, position] > 0:
        return TASTE
    if strategy == _FOLLOW and evidence.is_followed[index, position]:
        return READ_NEXT
    if is_read and evidence.portal_reads[index, position] > _LEAST_READ:
        return TRENDING
    return NEW if is_new else FILLER


@kernel
def _strongest_driver(drivers: Drivers, index: int, position: int, is_read: bool, is_new: bool) -> int:
    """Of those that are true of the candidate. -1 if none of them lifts it."""
    strongest, most = -1, 0.0
    for k in range(drivers.positions.shape[1]):
        for driver in range(len(_OF_DRIVERS) if drivers.positions[index, k] == position else 0):
            is_true = (is_read or _OF_DRIVERS[driver] != TRENDING) and (is_new or _OF_DRIVERS[driver] != NEW)
            if is_true and drivers.lifts[index, k, driver] > most:
                strongest, most = driver, drivers.lifts[index, k, driver]
    return strongest
