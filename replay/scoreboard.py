"""How well each strategy foresaw what readers read next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from messages.events import stable_key
from ranking.arrays import Longs, Rows, grown
from ranking.evaluation.intervals import Ratio
from ranking.evaluation.metrics import gains
from ranking.evaluation.questions import OpenQuestions
from ranking.evaluation.timeline import Timeline
from ranking.sources.protocol import LIST_LENGTH
from ranking.state.catalogue import Catalogue
from ranking.state.clock import HOUR_MS
from ranking.strategies import STRATEGIES, rank
from replay.own_lists import OwnLists
from serving.recommender import Scored, chosen_articles

GROUPS = ("all", "new_readers", "articles_under_an_hour", "articles_under_five_clicks")
_FEW_CLICKS = 5
_DAYS_CHARTED = 1000


class _Guess(NamedTuple):
    lists: Longs  # [names, LIST_LENGTH] of article keys
    is_new_reader: bool


class Scoreboard:
    def __init__(self, catalogue: Catalogue, from_ms: int, own: Mapping[str, OwnLists]) -> None:
        self._names = (*STRATEGIES, *own)
        self.timeline = Timeline(self._names, _DAYS_CHARTED)
        self._catalogue = catalogue
        self._from_ms = from_ms
        self._own = own
        self._questions: OpenQuestions[_Guess] = OpenQuestions()
        self._clicks: Rows = np.zeros(1, np.int32)
        self._listed: list[set[int]] = [set() for _ in self._names]
        self._answers: list[np.ndarray] = []  # rows of reader, membership of each group, rank under each name

    def add(self, scored: Scored) -> None:
        candidates, records = scored.candidates, scored.candidates.requests.records
        self._clicks = grown(self._clicks, len(self._catalogue))
        rows = [row for row, _ in candidates.places]
        counts = np.array([view.timestamp_ms >= self._from_ms for view in candidates.pageviews], np.bool_)
        if not counts.any():
            np.add.at(self._clicks, rows, 1)
            return
        lists = self._lists(scored)
        for number, listed in enumerate(self._listed):
            listed.update(np.unique(lists[counts, number]).tolist())
        is_new_reader = (records["end"] - records["start"] == 1).tolist()
        born_ms = self._catalogue.facts["born_ms"][rows].tolist()
        facts, guesses, answering = [], [], []
        for i, view in enumerate(candidates.pageviews):
            guess = _Guess(lists[i], is_new_reader[i]) if counts[i] else None
            if earlier := self._questions.advance(view, bool(candidates.first_read[i]), guess):
                is_young, is_unread = view.timestamp_ms - born_ms[i] < HOUR_MS, self._clicks[rows[i]] < _FEW_CLICKS
                facts.append((stable_key(view.user_id), True, earlier.is_new_reader, is_young, is_unread))
                guesses.append(earlier.lists)
                answering.append(i)
            self._clicks[rows[i]] += 1
        if facts:
            answers = self._catalogue.facts["key"][rows][answering]
            ranks = self.timeline.add(records["now_ms"][answering], np.stack(guesses), answers)
            self._answers.append(np.column_stack([np.array(facts, np.int64), ranks]))

    def report(self) -> dict[str, Any]:
        """By strategy: its coverage of the catalogue, and the measures for each group of questions."""
        answers = np.concatenate([np.zeros((0, 1 + len(GROUPS) + len(self._names)), np.int64), *self._answers])
        articles = set(self._catalogue.facts["key"][self._catalogue.oldest_first()].tolist())
        report: dict[str, Any] = {}
        for number, strategy in enumerate(self._names):
            report[strategy] = {"coverage": round(len(self._listed[number] & articles) / max(len(articles), 1), 4)}
            for column, group in enumerate(GROUPS, 1):
                members = answers[answers[:, column] == 1]
                figures: dict[str, float] = {"questions": len(members)}
                for name, values in gains(members[:, 1 + len(GROUPS) + number]).items() if len(members) else ():
                    mean, margin = float(values.mean()), Ratio.of_means(values, members[:, 0]).margin()
                    figures |= {name: round(mean, 4), f"{name}_margin": round(margin, 4)}
                report[strategy][group] = figures
        return report

    def _lists(self, scored: Scored) -> Longs:
        """[pageviews, names, LIST_LENGTH] of article keys."""
        candidates, keys = scored.candidates, self._catalogue.facts["key"]
        ours = [keys[chosen_articles(candidates, rank(strategy, *scored, LIST_LENGTH))] for strategy in STRATEGIES]
        theirs = [np.array([own.of(view) for view in candidates.pageviews], np.int64) for own in self._own.values()]
        return np.stack([*ours, *theirs], axis=1)
