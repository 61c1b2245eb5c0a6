"""A score is the logarithm of a click's chance. A goal adds that of what the click is likely to be worth."""

from collections.abc import Sequence

import numpy as np

from messages.placements import Goal
from ranking.arrays import Floats
from ranking.candidates import Candidates
from ranking.state.conversions import Conversions

_READING_TIME_WEIGHT = 0.5  # the feature is twice a logarithm


def goal_lifts(goal: Goal, candidates: Candidates, conversions: Conversions) -> Floats | float:
    """[lists, width]"""
    if goal == "reading_time":
        return _READING_TIME_WEIGHT * candidates.feature("reading_time")
    if goal == "subscriptions":
        requests = candidates.requests
        rates = conversions.rates(requests.facts, candidates.articles, np.exp(candidates.feature("reads_ever")))
        is_visitor = requests.records["is_subscriber"] == 0
        lifts: Floats = (np.log(rates) * is_visitor[:, None]).astype(np.float32)
        return lifts
    return 0.0


def with_goals(scores: Floats, goals: Sequence[Goal], candidates: Candidates, conversions: Conversions) -> Floats:
    """Each list has its own."""
    for goal in sorted(set(goals) - {"clicks"}):
        pursues = np.array([own == goal for own in goals])
        scores = scores + goal_lifts(goal, candidates, conversions) * pursues[:, None]
    return scores
