"""A slow site's ranker does not learn its few examples by heart, and chance does not send its lists to `follow`."""

import numpy as np
import pytest

from benchmarks.decay import compare, slow_site
from training.gate import has_lost_to_follow, is_worse
from training.ranker_plan import plan_ranker
from training.settings import TrainingSettings


def test_daily_retraining_keeps_up_with_training_once():
    found = compare(slow_site(days=36))
    assert (found.runs > 25, found.follow_share) == (True, 0)
    assert found.lead("mrr").value() > -found.lead("mrr").margin()  # two fresh trainings differ by as much


@pytest.mark.parametrize("a_day", [10, 100, 10_000, 200_000])
def test_training_follows_the_new_examples_on_any_site(a_day):
    settings = TrainingSettings()
    sizes = [min(day * a_day, settings.ranker.examples) for day in range(2, 1000)]
    plans = [plan_ranker(settings, size, min(a_day, size), has_weights=True) for size in sizes]
    assert sum(plan.afresh for plan in plans) < 30
    assert all(plan.afresh or (plan.steps - 1) * settings.ranker.batch <= 24 * a_day for plan in plans)
    assert all(0 < plan.learning_rate * plan.weight_decay < 0.02 for plan in plans)


def test_a_handful_of_examples_stops_a_broken_ranker_but_seldom_an_equal_one():
    random = np.random.default_rng(0)
    equal = [is_worse(*1 / random.integers(1, 11, (2, 15))) for _ in range(1000)]
    assert np.mean(equal) < 0.05
    assert is_worse(np.zeros(15), 1 / random.integers(1, 11, 15))


def test_a_ranker_is_judged_by_the_lists_that_it_served():
    record = np.array([(3, 2), (1, 1)] * 200, [("served_rank", "i4"), ("follow_rank", "i4")])
    assert has_lost_to_follow(record)
    record["served_rank"] = 1
    assert not has_lost_to_follow(record)
