"""A story over 30 days old that nobody is reading only fills a list, unless an editor promotes that very article."""

from ranking.arrays import Records, kernel
from ranking.requests import Requests
from ranking.rules.draft import Draft
from ranking.rules.rulebook import matching
from ranking.state.recency import is_dormant

_BELOW_EVERY_SCORE = 2000


@kernel
def sink_dormant(draft: Draft, requests: Requests, boosts: Records) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        for position in range(request.count):
            article = requests.candidates[index, position]
            if (
                is_dormant(requests.facts[article], request)
                and matching(boosts, requests, index, article, False)[1] <= 0
            ):
                draft.scores[index, position] -= _BELOW_EVERY_SCORE
                draft.reasons[index, position] = 0
