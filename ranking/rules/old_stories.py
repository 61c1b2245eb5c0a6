"""A story over 30 days old that nobody is reading only fills a list, unless an editor promotes that very article."""

from ranking.arrays import Records, kernel
from ranking.requests import Lists
from ranking.rules.draft import Draft
from ranking.rules.rulebook import matching
from ranking.state.recency import is_dormant

_BELOW_EVERY_SCORE = 2000
_NO_CATEGORY = -1


@kernel
def sink_dormant(draft: Draft, lists: Lists, boosts: Records) -> None:
    for index in range(len(lists.asks)):
        ask = lists.asks[index]
        for position in range(ask.count):
            article = lists.candidates[index, position]
            if is_dormant(lists.facts[article], ask) and matching(boosts, ask, article, _NO_CATEGORY)[1] <= 0:
                draft.scores[index, position] -= _BELOW_EVERY_SCORE
                draft.reasons[index, position] = 0
