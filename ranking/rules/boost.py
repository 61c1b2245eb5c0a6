"""Scores are logarithms, so a boost adds that of its factor. A factor below 1 buries."""

from ranking.arrays import Records, kernel
from ranking.reasons import BOOSTED
from ranking.requests import Lists
from ranking.rules.draft import Draft
from ranking.rules.rulebook import matching


@kernel
def apply_boosts(draft: Draft, lists: Lists, boosts: Records) -> None:
    for index in range(len(lists.asks) if len(boosts) else 0):
        ask = lists.asks[index]
        for position in range(ask.count):
            article = lists.candidates[index, position]
            lift = matching(boosts, ask, article, lists.facts[article].category)[1]
            draft.scores[index, position] += lift
            if lift > 0:
                draft.reasons[index, position] = BOOSTED
