import numpy as np
import pytest

from messages.events import Conversion, Impression, Pageview
from messages.experiments import FIRST_TIME, ExperimentSettings, Group
from ranking.evaluation import experiment as experiment_module
from ranking.evaluation.experiment import Experiment

MINUTE = 60_000
PER_READER = "reading_seconds_per_reader", "conversions_per_reader", "value_per_reader"
AB = ExperimentSettings("ab", (Group("ours", "fused"), Group("theirs", "existing")), "popular")


def show(tracker, user, list_id, group="ours", portal="north"):
    tracker.show(Impression(list_id, user, 0, group, portal))


def read(tracker, user, article, minute, list_id=None, engaged_s=None):
    tracker.follow(Pageview(user, article, minute * MINUTE, None, None, None, engaged_s, list_id), minute * MINUTE)


def results(tracker, portal=None):
    report = tracker.report()
    return {result.group: result for result in (report.portals[portal] if portal else report.overall).groups}


def values(result, measures=("click_rate", "bounce_rate", "seconds_after_click")):
    return [result.measures[name].value for name in measures]


@pytest.mark.parametrize("copies", [1, 2])
def test_a_timeline_worked_out_by_hand_even_if_every_event_comes_twice(copies):
    tracker = Experiment(AB)
    for _ in range(copies):
        show(tracker, "u", "1")
        show(tracker, "u", "2", portal="south")
        show(tracker, "v", "3")
        show(tracker, "v", "4")
        show(tracker, "w", "5", "theirs")
        read(tracker, "u", "a", 1, "1")
        read(tracker, "v", "a", 1, "3", engaged_s=5)
        read(tracker, "v", "a", 1, "3", engaged_s=20)  # the same pageview, with its final depth: a bounce of 20 s
        read(tracker, "u", "b", 3, engaged_s=40)  # 2 minutes and 40 s
        read(tracker, "v", "c", 40)  # another visit
    tracker.end_visits(20 * MINUTE)
    assert values(results(tracker)["ours"]) == [2 / 4, None, None]
    tracker.end_visits(40 * MINUTE)

    ours = results(tracker)["ours"]
    assert (ours.readers, ours.impressions, ours.clicks, values(ours)) == (2, 4, 2, [2 / 4, 1 / 2, (20 + 160) / 2])
    assert tracker.report().control == "theirs"
    assert ours.differences["click_rate"].value == 0.5
    assert ours.differences["click_rate"].margin is None
    assert [
        (r.readers, r.impressions, r.clicks) for r in (results(tracker, p)["ours"] for p in ("north", "south"))
    ] == [
        (2, 3, 2),
        (1, 1, 0),
    ]


def test_a_click_waits_for_its_impression_and_belongs_to_the_reader_who_saw_the_list():
    tracker = Experiment(AB)
    read(tracker, "u", "a", 1, "1")
    read(tracker, "friend with the link", "a", 1, "1")
    assert tracker.report().clicks_without_impression == 2
    show(tracker, "u", "1")
    assert (results(tracker)["ours"].clicks, tracker.report().clicks_without_impression) == (1, 1)


def test_an_impression_without_a_group_gets_that_of_its_list_or_its_reader():
    tracker = Experiment(AB)
    tracker.note_first_time_list("u", "1")
    show(tracker, "u", "1", None)
    show(tracker, "u", "2", None)
    show(tracker, "u", "3", "last year's")
    shown = {name: result.impressions for name, result in results(tracker).items() if result.impressions}
    assert shown == {FIRST_TIME: 1, AB.group_of("u").name: 1}
    assert results(tracker)[FIRST_TIME].differences == {}
    assert tracker.report().impressions_of_unknown_groups == 1


def test_only_the_latest_readers_lists_are_remembered(monkeypatch):
    monkeypatch.setattr(experiment_module, "_MOST_LISTS", 10)
    tracker = Experiment(ExperimentSettings())
    for number in range(100):
        show(tracker, f"u{number}", "list")
    read(tracker, "u99", "a", 1, "list")
    read(tracker, "u0", "a", 1, "list")
    assert (results(tracker)["everyone"].clicks, tracker.report().clicks_without_impression) == (1, 1)


def test_groups_are_uneven_when_one_loses_a_third_of_its_impressions():
    whole, leaky = Experiment(AB), Experiment(AB)
    for number in range(2000):
        show(whole, f"u{number}", "list", None)
        if AB.group_of(f"u{number}").name == "ours" or number % 3:
            show(leaky, f"u{number}", "list", None)
    assert not whole.report().overall.uneven
    assert leaky.report().overall.uneven


def test_a_real_difference_is_found():
    tracker, random = Experiment(AB), np.random.default_rng(0)
    for number in range(4000):
        user = f"u{number}"
        show(tracker, user, "list", None)
        if random.random() < (0.2 if AB.group_of(user).name == "ours" else 0.1):
            read(tracker, user, "a", 1, "list")
    change = results(tracker)["ours"].differences["click_rate"]
    assert change.margin == pytest.approx(1.96 * np.sqrt((0.2 * 0.8 + 0.1 * 0.9) / 2000), rel=0.1)
    assert abs(change.value - 0.1) < change.margin


@pytest.mark.parametrize("copies", [1, 2])
def test_reading_time_and_conversions_count_from_the_first_impression_and_split_by_placement(copies):
    tracker = Experiment(AB)
    read(tracker, "u", "before", 0, engaged_s=500)
    tracker.convert(Conversion("never shown a list", 1))
    for user, list_id, placement in (("u", "1", "box"), ("u", "2", "front"), ("v", "3", "front"), ("w", "4", "front")):
        tracker.show(Impression(list_id, user, 0, "ours", placement=placement))
    tracker.merge("v", "account")
    for _ in range(copies):
        read(tracker, "u", "a", 1, engaged_s=20)
        read(tracker, "u", "b", 2, engaged_s=99_999)
        read(tracker, "u", "a", 1, engaged_s=30)
        tracker.convert(Conversion("u", 5, recommendation_id="1", value=6))
        tracker.convert(Conversion("account", 5, value=9))
    report = tracker.report()
    overall, box, front = (of.groups[0] for of in (report.overall, *report.placements.values()))
    assert [(r.readers, r.conversions, values(r, PER_READER)) for r in (overall, box, front)] == [
        (3, 2, [1830 / 3, 2 / 3, 5]),
        (1, 1, [0, 1, 6]),
        (3, 1, [1830 / 3, 1 / 3, 3]),
    ]
