"""How well each strategy foresaw what readers read next."""

from typing import Any, NamedTuple

import numpy as np

from messages.events import stable_key
from ranking.arrays import Bools, Rows, grown
from ranking.candidates import LIST_LENGTH
from ranking.evaluation.metrics import estimate, gains
from ranking.evaluation.questions import OpenQuestions
from ranking.evaluation.timeline import Timeline
from ranking.state.catalogue import Catalogue
from ranking.state.clock import HOUR_MS
from ranking.strategies import STRATEGIES, rank
from serving.recommender import Scored, chosen_articles

GROUPS = ("all", "new_readers", "articles_under_an_hour", "articles_under_five_clicks")
_FEW_CLICKS = 5
_DAYS_CHARTED = 1000


class _Guess(NamedTuple):
    lists: Rows  # [STRATEGIES, LIST_LENGTH]
    is_new_reader: bool


class Scoreboard:
    def __init__(self, catalogue: Catalogue, from_ms: int) -> None:
        self.timeline = Timeline(STRATEGIES, _DAYS_CHARTED)
        self._catalogue = catalogue
        self._from_ms = from_ms
        self._questions: OpenQuestions[_Guess] = OpenQuestions()
        self._clicks: Rows = np.zeros(1, np.int32)
        self._listed: Bools = np.zeros((1, len(STRATEGIES)), np.bool_)
        self._answers: list[np.ndarray] = []  # rows of reader, membership of each group, rank under each strategy

    def add(self, scored: Scored) -> None:
        candidates, records = scored.candidates, scored.candidates.requests.records
        self._clicks, self._listed = (
            grown(self._clicks, len(self._catalogue)),
            grown(self._listed, len(self._catalogue)),
        )
        rows = [row for row, _ in candidates.places]
        counts = np.array([view.timestamp_ms >= self._from_ms for view in candidates.pageviews], np.bool_)
        if not counts.any():
            np.add.at(self._clicks, rows, 1)
            return
        lists = np.stack([chosen_articles(candidates, rank(s, *scored, LIST_LENGTH)) for s in STRATEGIES], axis=1)
        self._listed[lists[counts], np.arange(len(STRATEGIES))[:, None]] = True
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
            ranks = self.timeline.add(records["now_ms"][answering], np.stack(guesses), np.array(rows)[answering])
            self._answers.append(np.column_stack([np.array(facts, np.int64), ranks]))

    def report(self) -> dict[str, Any]:
        """By strategy: its coverage of the catalogue, and the measures for each group of questions."""
        answers = np.concatenate([np.zeros((0, 1 + len(GROUPS) + len(STRATEGIES)), np.int64), *self._answers])
        articles = max(len(np.unique(self._catalogue.oldest_first())), 1)
        report: dict[str, Any] = {}
        for number, strategy in enumerate(STRATEGIES):
            report[strategy] = {"coverage": round(int(self._listed[1:, number].sum()) / articles, 4)}
            for column, group in enumerate(GROUPS, 1):
                members = answers[answers[:, column] == 1]
                figures: dict[str, float] = {"questions": len(members)}
                for name, values in gains(members[:, 1 + len(GROUPS) + number]).items() if len(members) else ():
                    mean, margin = estimate(values, members[:, 0])
                    figures |= {name: round(mean, 4), f"{name}_margin": round(margin, 4)}
                report[strategy][group] = figures
        return report
