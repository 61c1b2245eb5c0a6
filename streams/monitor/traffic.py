"""Throughput, latency, lag and dead letters, over the last hour of the wall clock."""

import msgspec
import numpy as np

from ranking.arrays import Doubles, Longs
from ranking.evaluation.periods import PeriodSums, ratios
from ranking.stored import Stored

LATENCY_BOUNDS_MS = (1, 2, 3, 5, 7.5, 10, 15, 20, 30, 50, 75, 100, 150, 250, 500, 1e3, 2500, 5e3, 1e4, 3e4, 6e4, 3e5)
_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_STEP_MS = 2500
_PERIODS = 1440
_MOST_POINTS = 150
_RECENT_MS = 60_000
_LOOKS, _LAG, _EVENTS, _DEAD_LETTERS, _LATENCIES = range(5)  # the columns; a histogram begins at the last


class TrafficSeries(msgspec.Struct):
    times_ms: list[int]
    events_per_s: list[float | None]
    lists_per_s: list[float | None]
    lag: list[float | None]
    dead_letters: list[int]
    latency_ms: dict[str, list[float | None]]


class TrafficFigures(msgspec.Struct):
    series: TrafficSeries
    recent_lists_per_s: float
    recent_latency_ms: dict[str, float | None]
    latency_counts: list[int]  # of all lists: up to each of LATENCY_BOUNDS_MS, and beyond
    latency_sum_ms: float


class Traffic:
    _counts: Stored[Longs]
    _sum_ms: Stored[float]
    _sums: Stored[PeriodSums]

    def __init__(self) -> None:
        self._counts = np.zeros(len(LATENCY_BOUNDS_MS) + 1, np.int64)
        self._sum_ms = 0.0
        self._sums = PeriodSums(_STEP_MS, _LATENCIES + len(self._counts), _PERIODS)

    def add_lists(self, arrived_ms: Longs, sent_ms: Longs) -> None:
        latencies_ms = np.maximum(sent_ms - arrived_ms, 0)  # two machines' clocks may differ
        buckets, periods = np.searchsorted(LATENCY_BOUNDS_MS, latencies_ms), sent_ms // _STEP_MS
        self._sum_ms += float(latencies_ms.sum())
        for period in np.unique(periods).tolist():
            counts = np.bincount(buckets[periods == period], minlength=len(self._counts))
            self._counts += counts
            self._sums.at(period * _STEP_MS)[_LATENCIES:] += counts

    def add_look(self, wall_ms: int, lag: int, new_events: int, new_dead_letters: int) -> None:
        self._sums.at(wall_ms)[:_LATENCIES] += 1, lag, new_events, new_dead_letters

    def figures(self, wall_ms: int) -> TrafficFigures:
        starts_ms, sums = self._sums.table()
        is_recent = starts_ms >= wall_ms - _RECENT_MS
        recent = sums[is_recent, _LATENCIES:].sum(axis=0)
        recent_ms = max(wall_ms - int(starts_ms[is_recent].min(initial=wall_ms)), _STEP_MS)
        return TrafficFigures(
            self._series(wall_ms),
            round(float(recent.sum() * 1000 / recent_ms), 1),
            {name: percentile(recent, share) for name, share in _PERCENTILES.items()},
            self._counts.tolist(),
            self._sum_ms,
        )

    def _series(self, wall_ms: int) -> TrafficSeries:
        starts_ms, sums, step_ms = self._sums.joined(_MOST_POINTS, since_ms=wall_ms - _PERIODS * _STEP_MS)
        # A period that has barely begun would show as a spike or a dip.
        shown = starts_ms + min(step_ms, 2 * _STEP_MS) <= wall_ms
        starts_ms, sums = starts_ms[shown], sums[shown]
        seconds, latencies = np.minimum(wall_ms - starts_ms, step_ms) / 1000, sums[:, _LATENCIES:]
        seconds *= sums.any(axis=1)  # a gap has no rates
        return TrafficSeries(
            starts_ms.tolist(),
            ratios(sums[:, _EVENTS], seconds),
            ratios(latencies.sum(axis=1), seconds),
            ratios(sums[:, _LAG], sums[:, _LOOKS]),
            sums[:, _DEAD_LETTERS].astype(int).tolist(),
            {name: [percentile(counts, share) for counts in latencies] for name, share in _PERCENTILES.items()},
        )


def percentile(counts: Doubles, share: float) -> float | None:
    """Latencies are taken to be spread evenly within a bucket, as Prometheus does."""
    below = counts.cumsum()
    if not below[-1]:
        return None
    bucket = int(below.searchsorted(share * below[-1]))
    lower, upper = (0, *LATENCY_BOUNDS_MS, LATENCY_BOUNDS_MS[-1])[bucket : bucket + 2]
    return round(float(upper - (upper - lower) * (below[bucket] - share * below[-1]) / counts[bucket]), 1)
