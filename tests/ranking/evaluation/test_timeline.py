import numpy as np
import pytest
from msgspec.structs import astuple

from ranking.evaluation.margins import ClusterSums
from ranking.evaluation.periods import PeriodSums
from ranking.evaluation.timeline import Timeline
from ranking.state.clock import DAY_MS, HOUR_MS, MINUTE_MS


def test_recall_mrr_and_coverage_by_hand():
    timeline = Timeline(("ours", "popular"), days=1)
    assert timeline.quality().overall.recall == {"ours": None, "popular": None}
    timeline.add(np.array([0]), np.array([[[1, 2], [8, 9]]]), np.array([2]))
    timeline.add(np.array([1, HOUR_MS]), np.array([[[4, 5], [2, 9]], [[6, 0], [7, 6]]]), np.array([3, 6]))
    quality = timeline.quality()
    assert (quality.times_ms, quality.questions) == ([0, 5 * MINUTE_MS, HOUR_MS], [2, 0, 1])
    assert quality.recall == {"ours": [0.5, None, 1], "popular": [0, None, 1]}  # a gap stays open
    assert quality.mrr == {"ours": [0.25, None, 1], "popular": [0, None, 0.5]}
    assert quality.coverage == {"ours": [0.5, 1], "popular": [0.5, 1]}  # of 2 and 3, each listed only 2
    assert quality.overall.recall == {"ours": 0.6667, "popular": 0.3333}


def test_the_curves_are_bounded_and_the_totals_are_not():
    timeline, count = Timeline(("ours",), days=1), 100_000
    hits = np.arange(count) >= count // 2
    timeline.add(np.arange(count) * 4 * 24 * HOUR_MS // count, hits.astype(int).reshape(-1, 1, 1), np.ones(count, int))
    quality = timeline.quality()
    assert len(quality.times_ms) <= 120
    assert quality.times_ms[0] == 3 * 24 * HOUR_MS
    assert (quality.overall.questions, quality.overall.recall, quality.recent.recall) == (
        count,
        {"ours": 0.5},
        {"ours": 1},
    )


def test_an_old_log_leaves_the_curves_and_the_recent_scores():
    timeline = Timeline(("ours",), days=30)
    timeline.add(np.array([0, 1000 * DAY_MS]), np.array([[[1]], [[2]]]), np.array([1, 1]))
    quality = timeline.quality()
    assert quality.times_ms == quality.hours_ms == [1000 * DAY_MS]
    assert (quality.overall.recall, quality.recent.recall) == ({"ours": 0.5}, {"ours": 0})


def test_the_monitors_margins_by_hand():
    sums = ClusterSums(("ours", "popular"))
    sums.add(np.arange(100), np.array([[2, 1]] * 20 + [[2, 0]] * 30 + [[0, 0]] * 50))
    margins = sums.margins()
    assert astuple(margins.intervals["ours"]["recall"]) == pytest.approx((0.5, 1.96 * 0.05))
    assert margins.intervals["ours"]["mrr"].value == 0.25
    assert astuple(margins.recall_lead) == pytest.approx((0.3, 1.96 * (0.3 * 0.7 / 100) ** 0.5))


def test_periods_are_joined_until_they_fit():
    sums = PeriodSums(step_ms=10, columns=1, most_periods=100)
    sums.add(np.array([35, 0, 12, 29]), np.array([[8.0], [1], [2], [4]]))
    starts_ms, joined, step_ms = sums.joined(2)
    assert (starts_ms.tolist(), joined.tolist(), step_ms) == ([0, 20], [[3], [12]], 20)
