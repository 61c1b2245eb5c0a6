"""Confidence intervals for the monitor's recall and MRR, in memory that does not grow with the readers."""

from collections.abc import Sequence

import msgspec
import numpy as np

from ranking.arrays import Doubles, Longs
from ranking.evaluation.experiment_report import CLUSTERS
from ranking.evaluation.intervals import Interval, Ratio, difference, interval
from ranking.evaluation.metrics import gains
from ranking.stored import Stored

_MEASURES = ("recall", "mrr")


class Margins(msgspec.Struct):
    intervals: dict[str, dict[str, Interval]]  # by name, then by measure
    recall_lead: Interval  # of the first name over the second


class ClusterSums:
    _questions: Stored[Doubles]
    _gains: Stored[Doubles]  # [names, measures, clusters]

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._questions = np.zeros(CLUSTERS)
        self._gains = np.zeros((len(names), len(_MEASURES), CLUSTERS))

    def add(self, readers: Longs, ranks: Longs) -> None:
        """`readers` are their keys, and `ranks` is [questions, names]."""
        clusters, gained = readers % CLUSTERS, gains(ranks)
        np.add.at(self._questions, clusters, 1)
        np.add.at(self._gains.T, clusters, np.stack([gained[measure] for measure in _MEASURES], axis=1))

    def margins(self) -> Margins:
        ratios = [[Ratio(sums, self._questions) for sums in own] for own in self._gains]
        named = zip(self._names, ratios, strict=True)
        intervals = {name: dict(zip(_MEASURES, map(interval, own), strict=True)) for name, own in named}
        return Margins(intervals, difference(ratios[0][0], ratios[1][0]))
