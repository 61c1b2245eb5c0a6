"""Confidence intervals for ratios of sums, where whole clusters of readers are independent and their events are not.

Every array here has one element for each cluster. The intervals come from the delta method.
"""

from statistics import NormalDist
from typing import NamedTuple

import msgspec
import numpy as np

from ranking.arrays import Doubles

_Z_95 = 1.96
# With fewer, the normal approximation gives intervals that are too narrow.
_FEWEST_CLUSTERS = 30
_FEWEST_CLUSTERS_ABOVE_ZERO = 10


class Ratio(NamedTuple):
    numerators: Doubles
    denominators: Doubles

    def value(self) -> float | None:
        total = self.denominators.sum()
        return float(self.numerators.sum() / total) if total else None

    def influences(self) -> Doubles | None:
        """How far each cluster moves the ratio. None while there is too little to tell."""
        if (
            np.count_nonzero(self.denominators) < _FEWEST_CLUSTERS
            or np.count_nonzero(self.numerators) < _FEWEST_CLUSTERS_ABOVE_ZERO
        ):
            return None
        total = self.denominators.sum()
        influences: Doubles = (self.numerators - self.denominators * self.numerators.sum() / total) / total
        return influences


class Interval(msgspec.Struct):
    value: float | None
    margin: float | None  # half the width of the 95% confidence interval


def interval(ratio: Ratio) -> Interval:
    influences = ratio.influences()
    return Interval(ratio.value(), None if influences is None else _margin(influences))


def difference(ratio: Ratio, control: Ratio) -> Interval:
    """Cluster by cluster, so it holds even where a reader was in both groups."""
    value, base = ratio.value(), control.value()
    own, other = ratio.influences(), control.influences()
    return Interval(
        None if value is None or base is None else value - base,
        None if own is None or other is None else _margin(own - other),
    )


def share_p_value(readers: Doubles, shares: Doubles) -> float:
    """How often chance splits `readers` [groups, clusters] this far from the `shares`, for the worst of the groups."""
    surplus = readers - shares[:, None] * readers.sum(axis=0)
    # A reader who is counted twice widens the spread; a group without any must not narrow it.
    variance = np.maximum((surplus**2).sum(axis=1), readers.sum() * shares * (1 - shares))
    worst = float((np.abs(surplus.sum(axis=1)) / np.sqrt(np.maximum(variance, 1))).max())
    tests = len(shares) if len(shares) > 2 else 1  # two groups mirror each other
    return min(2 * NormalDist().cdf(-worst) * tests, 1.0)


def _margin(influences: Doubles) -> float:
    return _Z_95 * float(np.sqrt((influences**2).sum()))
