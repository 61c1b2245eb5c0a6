"""Confidence intervals for ratios of sums, where whole clusters of readers are independent and their events are not.

Every array here has one element for each cluster. The intervals come from the delta method.
"""

from statistics import NormalDist
from typing import NamedTuple

import msgspec
import numpy as np

from ranking.arrays import Doubles, Longs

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

    @classmethod
    def of_means(cls, values: Doubles, readers: Longs) -> Ratio:
        """The mean of the values, with each reader as a cluster."""
        clusters = np.unique(readers, return_inverse=True)[1]
        return cls(np.bincount(clusters, values).astype(np.float64), np.bincount(clusters).astype(np.float64))

    def has_enough_clusters(self) -> bool:
        return bool(np.count_nonzero(self.denominators) >= _FEWEST_CLUSTERS)

    def is_large_enough(self) -> bool:
        return self.has_enough_clusters() and bool(np.count_nonzero(self.numerators) >= _FEWEST_CLUSTERS_ABOVE_ZERO)

    def influences(self) -> Doubles:
        """How far each cluster moves the ratio."""
        total = self.denominators.sum()
        influences: Doubles = (self.numerators - self.denominators * self.numerators.sum() / total) / total
        return influences

    def margin(self) -> float:
        return _margin(self.influences())


class Interval(msgspec.Struct):
    value: float | None
    margin: float | None  # half the width of the 95% confidence interval


def interval(ratio: Ratio) -> Interval:
    return Interval(ratio.value(), ratio.margin() if ratio.is_large_enough() else None)


def difference(ratio: Ratio, control: Ratio) -> Interval:
    """Cluster by cluster, so it holds even where a reader was in both groups."""
    value, base = ratio.value(), control.value()
    is_known = ratio.is_large_enough() and control.is_large_enough()
    return Interval(
        None if value is None or base is None else value - base,
        _margin(ratio.influences() - control.influences()) if is_known else None,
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
