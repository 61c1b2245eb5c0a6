"""What the hits of each goal's lists were worth: how long they were read, and how often a conversion followed."""

from collections import OrderedDict

import msgspec
import numpy as np

from messages.events import Conversion, stable_key
from messages.placements import GOALS
from messages.recommendations import Strategy
from ranking.arrays import Bools, Rows
from ranking.evaluation.experiment_report import CLUSTERS
from ranking.evaluation.intervals import Interval, Ratio, difference, interval
from ranking.evaluation.questions import OpenQuestions
from ranking.rules.goals import goal_lifts
from ranking.sources.protocol import LIST_LENGTH
from ranking.state.clock import SESSION_GAP_MS
from ranking.state.conversions import Conversions
from ranking.strategies import Ranked, best, scores_by
from serving.recommender import Scored, chosen_articles

_SUMS = "questions", "hits", "timed_hits", "seconds", "conversions"
_MEASURES = {
    "recall": ("hits", "questions"),
    "seconds_per_hit": ("seconds", "timed_hits"),
    "seconds_per_list": ("seconds", "questions"),
    "conversions_per_list": ("conversions", "questions"),
}
_MOST_READERS = 300_000


class GoalResult(msgspec.Struct):
    measures: dict[str, Interval]
    differences: dict[str, Interval]  # from the goal of clicks, on the same questions


class GoalScores:
    def __init__(self, strategy: Strategy, conversions: Conversions, from_ms: int) -> None:
        self._strategy = strategy
        self._conversions = conversions
        self._from_ms = from_ms
        self._questions = OpenQuestions[Rows]()
        self._sums = {name: np.zeros((CLUSTERS, len(GOALS))) for name in _SUMS}
        self._latest: OrderedDict[str, tuple[str, Bools]] = OrderedDict()  # each reader's last answer, and who hit it

    def add(self, scored: Scored) -> None:
        candidates = scored.candidates
        if not any(view.timestamp_ms >= self._from_ms for view in candidates.pageviews):
            return
        lists, first_reads = self._lists(scored), candidates.first_read.tolist()
        answers, guesses = [], []
        for i, view in enumerate(candidates.pageviews):
            guess = lists[i] if view.timestamp_ms >= self._from_ms else None
            if (earlier := self._questions.advance(view, first_reads[i], guess)) is not None:
                answers.append(i)
                guesses.append(earlier)
        if not answers:
            return
        views, articles = (
            [candidates.pageviews[i] for i in answers],
            np.array([candidates.places[i][0] for i in answers]),
        )
        hits = (np.stack(guesses) == articles[:, None, None]).any(axis=2)
        seconds = np.array([[min(view.engaged_s or 0, SESSION_GAP_MS / 1000)] for view in views])
        clusters = [stable_key(view.user_id) % CLUSTERS for view in views]
        for name, values in zip(_SUMS, (1, hits, hits * (seconds > 0), hits * seconds), strict=False):
            np.add.at(self._sums[name], clusters, values)
        for view, own in zip(views, hits, strict=True):
            self._latest.pop(view.user_id, None)
            self._latest[view.user_id] = view.article_id, own
        while len(self._latest) > _MOST_READERS:
            self._latest.popitem(last=False)

    def convert(self, conversion: Conversion) -> None:
        article_id, hits = self._latest.pop(conversion.user_id, (None, None))
        if hits is not None and conversion.article_id in (None, article_id):
            self._sums["conversions"][stable_key(conversion.user_id) % CLUSTERS] += hits

    def report(self) -> dict[str, GoalResult]:
        """Only the goals and measures that the log has data for."""
        sums, results = self._sums, {}
        known = {name: parts for name, parts in _MEASURES.items() if sums[parts[0]].any()}
        ratios = [
            {name: Ratio(*(sums[part][:, n] for part in known[name])) for name in known} for n in range(len(GOALS))
        ]
        for goal, own, needed in zip(GOALS, ratios, ("hits", "seconds", "conversions"), strict=True):
            if sums[needed].any():
                changes = {name: difference(own[name], ratios[0][name]) for name in own if goal != GOALS[0]}
                results[str(goal)] = GoalResult({name: interval(ratio) for name, ratio in own.items()}, changes)
        return results

    def _lists(self, scored: Scored) -> Rows:
        """[pageviews, GOALS, LIST_LENGTH]"""
        candidates, (scores, _) = scored.candidates, scores_by(self._strategy, *scored)
        counts = candidates.requests.records["count"]
        tops = (best(scores + goal_lifts(goal, candidates, self._conversions), counts, LIST_LENGTH) for goal in GOALS)
        return np.stack([chosen_articles(candidates, Ranked(*top, [])) for top in tops], axis=1)
