import numpy as np
import pytest

from messages.experiments import ExperimentSettings, Group
from ranking.evaluation.experiment_report import CLUSTERS, MEASURES, SUMS, compare
from ranking.evaluation.intervals import Ratio, interval, share_p_value


def test_equal_clusters_give_the_textbook_interval():
    clicks = np.array([1.0] * 20 + [0.0] * 80)
    result = interval(Ratio(clicks, np.ones(100)))
    assert (result.value, result.margin) == pytest.approx((0.2, 1.96 * 0.04))
    assert interval(Ratio(10 * clicks, np.full(100, 10.0))).margin == pytest.approx(result.margin)  # no more readers


def test_a_split_of_60_to_40_is_two_standard_deviations_from_even():
    readers = np.array([[1.0] * 60 + [0.0] * 40, [0.0] * 60 + [1.0] * 40])
    assert share_p_value(readers, np.array([0.5, 0.5])) == pytest.approx(0.0455, abs=1e-4)
    assert share_p_value(readers, np.array([0.6, 0.4])) == pytest.approx(1)
    assert share_p_value(0 * readers, np.array([0.5, 0.5])) == 1


def generated_group(random, readers):
    """A few readers see most lists, and each has habits of their own."""
    shown = np.ceil(random.lognormal(1, 1.2, readers)).astype(int)
    clicks = random.binomial(shown, random.beta(0.6, 6, readers))
    columns = {
        "readers": np.ones(readers),
        "impressions": shown,
        "clicks": clicks,
        "ended_clicks": clicks,
        "bounces": random.binomial(clicks, random.beta(2, 3, readers)),
        "seconds": random.gamma(clicks, random.lognormal(4.5, 0.6, readers)),
    }
    converted = random.random(readers) < 0.02
    columns |= {"reading_seconds": shown * random.lognormal(4, 0.6, readers), "conversions": converted}
    columns["conversion_value"] = converted * random.choice([9, 99], readers)
    sums, clusters = np.zeros(CLUSTERS, SUMS), random.integers(CLUSTERS, size=readers)
    for name, values in columns.items():
        sums[name] = np.bincount(clusters, values, CLUSTERS)
    return sums


def test_groups_that_do_not_differ_are_told_apart_one_time_in_twenty():
    experiment = ExperimentSettings("aa", (Group("a", "fused"), Group("b", "fused")))
    random, runs, readers = np.random.default_rng(0), 2000, 4000
    alarms = dict.fromkeys([*MEASURES, "uneven", "click_rate, taking impressions as independent"], 0)
    for _ in range(runs):
        in_a = random.binomial(readers, 0.5)
        cells = {("a", ""): generated_group(random, in_a), ("b", ""): generated_group(random, readers - in_a)}
        comparison = compare(experiment, cells)
        a, b = comparison.groups
        for measure, change in b.differences.items():
            alarms[measure] += abs(change.value) > change.margin
        alarms["uneven"] += comparison.uneven
        rate = (a.clicks + b.clicks) / (a.impressions + b.impressions)
        naive_margin = 1.96 * np.sqrt(rate * (1 - rate) * (1 / a.impressions + 1 / b.impressions))
        alarms["click_rate, taking impressions as independent"] += abs(b.differences["click_rate"].value) > naive_margin
    *measures, uneven, naive = rates = [float(count / runs) for count in alarms.values()]
    print("False alarms:", dict(zip(alarms, rates, strict=True)))
    assert measures == pytest.approx([0.05] * len(MEASURES), abs=0.015)
    assert uneven < 0.004
    assert naive > 0.25
