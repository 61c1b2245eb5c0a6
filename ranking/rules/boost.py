"""Scores are logarithms, so a boost adds that of its factor. A factor below 1 buries."""

from ranking.arrays import Records, kernel
from ranking.reasons import BOOSTED
from ranking.requests import Requests
from ranking.rules.draft import Draft
from ranking.rules.rulebook import matching


@kernel
def apply_boosts(draft: Draft, requests: Requests, boosts: Records) -> None:
    for index in range(len(requests.records) if len(boosts) else 0):
        request = requests.records[index]
        for position in range(request.count):
            article = requests.candidates[index, position]
            lift = matching(boosts, requests, index, article, True)[1]
            draft.scores[index, position] += lift
            if lift > 0:
                draft.reasons[index, position] = BOOSTED
