"""How good the lists were, over event time. The monitor and the backtest both keep one."""

from collections.abc import Sequence

import msgspec
import numpy as np

from ranking.arrays import Doubles, Longs
from ranking.evaluation.metrics import gains
from ranking.evaluation.periods import PeriodSums, ratios
from ranking.state.clock import DAY_MS, HOUR_MS, MINUTE_MS
from ranking.stored import Stored

_STEP_MS = 5 * MINUTE_MS
_RECENT_QUESTIONS = 2000
_QUESTIONS_PER_POINT = 150
_FEWEST_POINTS, _MOST_POINTS = 12, 120

Curves = dict[str, list[float | None]]  # by the name of what made the lists


class Scores(msgspec.Struct):
    questions: int
    recall: dict[str, float | None]
    mrr: dict[str, float | None]


class Quality(msgspec.Struct):
    overall: Scores
    recent: Scores
    times_ms: list[int]
    questions: list[int]
    recall: Curves
    mrr: Curves
    hours_ms: list[int]
    coverage: Curves


class Timeline:
    """Coverage is the share of an hour's answers, each article once, that were in any of that hour's lists."""

    _totals: Stored[Doubles]  # questions; hits of each; reciprocal ranks of each
    _sums: Stored[PeriodSums]
    _coverage: Stored[PeriodSums]  # articles read; of those, listed by each
    _hour: Stored[int]
    _read: Stored[set[int]]
    _listed: Stored[list[set[int]]]

    def __init__(self, names: Sequence[str], days: int) -> None:
        self._names = names
        self._shown_ms = days * DAY_MS
        self._totals = np.zeros(1 + 2 * len(names))
        self._sums = PeriodSums(_STEP_MS, len(self._totals), days * DAY_MS // _STEP_MS)
        self._coverage = PeriodSums(HOUR_MS, 1 + len(names), days * 24)
        self._hour = 0
        self._read = set()
        self._listed = [set() for _ in names]

    def add(self, times_ms: Longs, lists: np.ndarray, answers: np.ndarray) -> Longs:
        """Takes `lists` [questions, names, length] and the articles that were read next. Returns their ranks."""
        hits = lists == answers[:, None, None]
        ranks: Longs = (hits.argmax(axis=2) + 1) * hits.any(axis=2)
        gained = gains(ranks)
        values = np.column_stack([np.ones(len(ranks)), gained["recall"], gained["mrr"]])
        self._totals += values.sum(axis=0)
        self._sums.add(times_ms, values)
        hours = times_ms // HOUR_MS
        for hour in np.unique(hours).tolist():
            self._cover(hour, lists[hours == hour], answers[hours == hour])
        return ranks

    def overall(self) -> Scores:
        return self._scores(self._totals)

    def quality(self) -> Quality:
        starts_ms, sums = self._sums.table()
        since_ms = int(starts_ms.max(initial=0)) - self._shown_ms
        latest_first = sums[starts_ms >= since_ms][::-1]
        recent = latest_first[: np.searchsorted(latest_first[:, 0].cumsum(), _RECENT_QUESTIONS) + 1].sum(axis=0)
        points = int(np.clip(latest_first[:, 0].sum() / _QUESTIONS_PER_POINT, _FEWEST_POINTS, _MOST_POINTS))
        times_ms, sums, _ = self._sums.joined(points, since_ms)
        hours_ms, covered, _ = self._coverage.joined(_MOST_POINTS, since_ms)
        return Quality(
            self.overall(),
            self._scores(recent),
            times_ms.tolist(),
            sums[:, 0].astype(int).tolist(),
            self._curves(sums, 1),
            self._curves(sums, 1 + len(self._names)),
            hours_ms.tolist(),
            self._curves(covered, 1),
        )

    def _cover(self, hour: int, lists: np.ndarray, answers: np.ndarray) -> None:
        if hour != self._hour:
            self._hour, self._read, self._listed = hour, set(), [set() for _ in self._names]
        before = self._covered()
        self._read.update(answers.tolist())
        for number, listed in enumerate(self._listed):
            listed.update(np.unique(lists[:, number]).tolist())
        self._coverage.at(hour * HOUR_MS)[:] += self._covered() - before

    def _covered(self) -> Longs:
        return np.array([len(self._read), *(len(self._read & listed) for listed in self._listed)])

    def _curves(self, sums: np.ndarray, first_column: int) -> Curves:
        return {name: ratios(sums[:, column], sums[:, 0]) for column, name in enumerate(self._names, first_column)}

    def _scores(self, sums: np.ndarray) -> Scores:
        recall, mrr = (
            {name: curve[0] for name, curve in self._curves(sums[None], column).items()}
            for column in (1, 1 + len(self._names))
        )
        return Scores(int(sums[0]), recall, mrr)
