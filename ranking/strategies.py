"""The ways to order a list's candidates, and the choice of its best."""

from typing import NamedTuple, get_args

import numpy as np

from messages.recommendations import Strategy
from ranking.arrays import Bools, Floats, Rows, kernel
from ranking.candidates import Candidates
from ranking.features.showings import untrained_lifts
from ranking.features.text import TEXT_PLANES
from ranking.sources.protocol import Quotas

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
TEXT_STRATEGIES = ("mars", "sequence")

_FOLLOW_SMOOTHING = 5
_BELOW_EVERY_TEXT_SCORE = 1000


class Drivers(NamedTuple):
    positions: Rows  # [lists, some] of the best candidates
    lifts: Floats  # [lists, some, DRIVERS]: what each adds to their fused scores


class Meanings(NamedTuple):
    """An article's vector is at slots[row]; slot 0 means that it has none."""

    histories: Rows  # [lists, length]
    slots: Rows
    vectors: Floats


class ModelScores(NamedTuple):
    version: int
    fused: Floats | None  # [lists, width]; None until a ranker beats `follow`
    text: Floats | None  # [TEXT_FEATURES, lists, width]; None for a log without text
    drivers: Drivers | None = None
    meanings: Meanings | None = None
    next_read: Floats | None = None  # the ranker's scores, fit to use or not
    by_page_ranker: bool = False  # then `fused` and `drivers` are that one's


class Ranked(NamedTuple):
    positions: Rows  # [lists, length] among the candidates, best first; -1 where they ran out
    scores: Floats  # [lists, length]
    strategies: list[Strategy]  # what really ordered each list


def quotas_for(strategy: Strategy) -> Quotas:
    """A text model can judge an article that no one has read, so it is given many of those."""
    if strategy in TEXT_STRATEGIES:
        return Quotas(width=128, popular_now=16, popular_lately=8, newest=72, neighbours=24)
    return Quotas()


def rank(strategy: Strategy, candidates: Candidates, model: ModelScores | None, length: int) -> Ranked:
    """By score alone, without the editorial rules."""
    scores, used = scores_by(strategy, candidates, model)
    return Ranked(*best(scores, candidates.requests.records["count"], length), used)


def scores_by(strategy: Strategy, candidates: Candidates, model: ModelScores | None) -> tuple[Floats, list[Strategy]]:
    """[lists, width], and for each list the strategy that could really be used."""
    count = len(candidates.places)
    used: list[Strategy]
    if strategy == "fused" and model and model.fused is not None:
        scores, used = model.fused, [strategy] * count
    elif strategy in TEXT_STRATEGIES and model and model.text is not None:
        has_text: Bools = model.text[TEXT_PLANES["has_text"]] > 0
        filler = popular_scores(candidates) - _BELOW_EVERY_TEXT_SCORE
        scores = np.where(has_text, model.text[TEXT_PLANES[strategy]], filler)
        used = [strategy if scored else "popular" for scored in has_text.max(axis=1)]
    elif strategy == "popular":
        scores, used = popular_scores(candidates), [strategy] * count
    else:
        scores, used = follow_scores(candidates), ["follow"] * count
    if candidates.showings is not None and not (strategy == "fused" and model and model.by_page_ranker):
        scores = scores + untrained_lifts(candidates.showings)
    return scores, used


def popular_scores(candidates: Candidates) -> Floats:
    """Recent reads on the reader's portal. Ties keep the candidates' order, which puts newer articles first."""
    return candidates.feature("portal_reads")


def follow_scores(candidates: Candidates) -> Floats:
    """The share of readers who went from this article to the candidate, smoothed towards popularity."""
    scores: Floats = np.log(np.add(*follow_terms(candidates)))
    return scores


def follow_terms(candidates: Candidates) -> tuple[Floats, Floats]:
    """How many readers went on to the candidate, and what its popularity is worth in such readers."""
    reads = np.exp(candidates.feature("portal_reads"))
    followed: Floats = np.exp(candidates.feature("follow_count_short"))
    followed += np.exp(candidates.feature("follow_count_long")) / 20
    return followed, _FOLLOW_SMOOTHING * reads / (reads.sum(axis=1, keepdims=True) + 1)


def best(scores: Floats, counts: Rows, length: int) -> tuple[Rows, Floats]:
    positions = np.full((len(scores), length), -1, np.int32)
    top = np.zeros((len(scores), length), np.float32)
    _best(np.ascontiguousarray(scores), np.ascontiguousarray(counts), positions, top)
    return positions, top


@kernel
def _best(scores: Floats, counts: Rows, positions: Rows, top: Floats) -> None:
    length = positions.shape[1]
    for index in range(len(scores)):
        for position in range(counts[index]):
            score, place = scores[index, position], min(position, length)
            while place > 0 and top[index, place - 1] < score:
                if place < length:
                    top[index, place], positions[index, place] = top[index, place - 1], positions[index, place - 1]
                place -= 1
            if place < length:
                top[index, place], positions[index, place] = score, position
