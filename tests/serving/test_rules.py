"""Rules, reasons, groups and deletions, through the recommender and without a broker or a model."""

from collections import Counter

import numpy as np
import pytest

from messages.events import Article, Forget, Rule, RuleRemoval
from messages.experiments import ExperimentSettings, Group
from messages.recommendations import Item
from ranking.state.clock import DAY_MS, HOUR_MS
from ranking.strategies import Drivers, Meanings, ModelScores
from serving.composer import Policy, Scored
from tests.desk import NOON_MS, Desk, numbers, reasons, view

REPORT = (
    "The harbour authority said on Monday that the northern quay will stay closed until spring, after divers found "
    "cracks in eleven of its piles. Ferries are to use the old fish dock, where a temporary ramp is being built. The "
    "repairs are expected to cost four million, most of which the regional government has agreed to pay."
)


def test_blocks_hold_from_their_place_in_the_stream_until_they_are_removed(desk: Desk) -> None:
    desk.publish(5, category={3: "deaths", 4: "deaths"})
    messages = desk.send(
        view("a", "x"),
        Rule("one", "block", article_id="1"),
        Rule("section", "block", category="deaths"),
        Rule("futile", "pin", article_id="1"),
        view("b", "x"),
        RuleRemoval("section"),
        view("c", "x"),
    )
    assert [numbers(message) for message in messages] == [[0, 1, 2, 3, 4], [0, 2], [0, 2, 3, 4]]


def test_a_rule_keeps_to_its_portal_and_its_hours(desk: Desk) -> None:
    desk.send(Rule("r", "block", "0", portal_id="coast", starts_at_ms=NOON_MS + 10, ends_at_ms=NOON_MS + 20))
    desk.publish(2)
    moments = [(9, "coast"), (10, "coast"), (19, "hills"), (19, "coast"), (20, "coast")]
    lists = [desk.listed(portal, NOON_MS + ms, portal) for ms, portal in moments]
    assert lists == [[0, 1], [1], [0, 1], [1], [0, 1]]


def test_each_of_many_blocks_is_found(desk: Desk) -> None:
    desk.publish(300)
    desk.send(*(Rule(f"r{n}", "block", str(n)) for n in range(300) if n % 30))
    assert desk.listed() == list(range(0, 300, 30))


def test_pins_take_their_slots_but_not_for_a_reader_who_has_read_them(desk: Desk) -> None:
    desk.publish(200)
    desk.send(
        Rule("a", "pin", "199", position=2), Rule("b", "pin", "198", position=2), Rule("c", "pin", "0", position=5)
    )
    [message] = desk.send(view("reader", "x"))
    assert numbers(message) == [1, 199, 198, 2, 0, 3, 4, 5, 6, 7]
    assert reasons(message)["199"] == "pinned"
    assert desk.ask(limit=2) == [0, 199]
    assert numbers(desk.send(view("reader", 199, NOON_MS + 1))[0])[:3] == [1, 198, 2]
    desk.send(*(view(f"r{n}", n % 2) for n in range(5)))
    assert desk.ask(limit=4, purpose="trending") == [0, 1, 199]


def test_a_pin_moves_up_in_a_short_list(desk: Desk) -> None:
    desk.publish(3)
    desk.send(Rule("r", "pin", "0", position=9))
    assert desk.listed() == [1, 2, 0]


def test_a_boost_multiplies_the_odds_and_a_small_factor_buries(desk: Desk) -> None:
    desk.publish(200, category={0: "gossip"})
    desk.send(Rule("up", "boost", "199", factor=3), Rule("down", "boost", category="gossip", factor=0.5))
    [message] = desk.send(view("reader", "x"))
    assert numbers(message) == [199, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    assert message["items"][0]["score"] - message["items"][1]["score"] == pytest.approx(1.099, abs=0.002)
    assert message["items"][0]["reason"] == "boosted"


def test_the_category_cap_gives_way_before_a_list_runs_short(desk: Desk) -> None:
    desk.publish(12, category=dict.fromkeys(range(9), "sport"))
    desk.set(category_cap=2)
    assert desk.ask(limit=5) == [0, 1, 9, 10, 11]
    assert desk.ask(limit=7) == [0, 1, 9, 10, 11, 2, 3]


def test_a_cap_looks_past_a_long_run_of_one_category(desk: Desk) -> None:
    desk.publish(60, category={n: "sport" if n < 40 else f"other {n}" for n in range(60)})
    desk.set(category_cap=3)
    assert desk.listed() == [0, 1, 2, 40, 41, 42, 43, 44, 45, 46]


def test_agency_copy_is_listed_once_unless_the_list_would_be_short(desk: Desk) -> None:
    titles = {0: "Quay shut", 1: "Ferries move", 2: "Quay shut", 3: "Weather", 4: "Weather"}
    bodies = {0: REPORT, 1: f"<p>{REPORT.upper()}</p>", 2: "A school has won the regional chess cup for a third time."}
    desk.publish(5, title=titles, body=bodies)
    assert desk.ask(limit=4) == [0, 2, 3, 4]
    assert desk.ask(limit=5) == [0, 2, 3, 4, 1]
    desk.send(Rule("r", "pin", "1", position=4))
    assert desk.ask(limit=4) == [2, 3, 4, 1]
    desk.set(distinct_stories=False)
    assert desk.ask(limit=4) == [0, 2, 3, 1]


def test_exploration_gives_its_share_of_slots_to_new_articles(desk: Desk) -> None:
    desk.publish(30)
    desk.set(exploration_share=0.15, new_for_hours=14.5)
    views = [view(f"r{n}", "x") for n in range(400)]
    messages = desk.send(*views)
    explored = Counter(name for message in messages for name, why in reasons(message).items() if why == "exploration")
    assert 560 < explored.total() < 640
    assert {"10", "11", "12", "13"} <= set(explored) <= {"9", "10", "11", "12", "13"}
    assert all(numbers(message)[:8] == list(range(8)) and len(set(numbers(message))) == 10 for message in messages)
    assert desk.send(*views) == messages


def test_reasons_follow_from_the_live_signals(desk: Desk) -> None:
    desk.publish(4)
    desk.send(Article("old", published_at_ms=NOON_MS - 9 * DAY_MS))
    desk.send(*(view(f"passer {n}", 2) for n in range(100)))
    desk.send(*(view(f"r{n}", article, NOON_MS + step) for n in range(20) for step, article in enumerate((0, 1))))
    [message] = desk.send(view("reader", 0, NOON_MS + 5))
    assert reasons(message) == {"1": "read_next", "2": "trending", "3": "new", "old": "filler"}


def test_reasons_of_the_ranker_are_its_strongest_drivers(desk: Desk) -> None:
    desk.publish(6)
    desk.send(view("other", 2), view("reader", 3), view("reader", 4, NOON_MS + 1))
    candidates = desk.recommender.score([view("reader", 5, NOON_MS + 2)], desk.readers.find).candidates
    fused = np.zeros(candidates.articles.shape, np.float32)
    fused[0, :3] = 2, 1, 3
    lifts = np.array([[[-1, 0, 0.5, 0.1], [0.1, 0.9, 0.2, 0], [2, 1, 0, 0]]], np.float32)
    drivers = Drivers(np.array([[0, 1, 2]], np.int32), lifts)
    # Article n has row n + 1. Article 1 is like 3 and less like 4, and 0 is like neither. Article 5 has no vectors.
    vectors = np.array([[0, 0], [-1, 0], [1, 0], [0.9, 0.3], [0.8, 0.6]], np.float32)
    meanings = Meanings(candidates.histories(4, 0.0), np.array([0, 1, 2, 2, 3, 4, 0], np.int32), vectors)
    [message] = desk.recommender.lists(Scored(candidates, ModelScores(7, fused, None, drivers, meanings)))
    assert message.items == [Item("1", 3, "taste", because="3"), Item("2", 2, "trending"), Item("0", 1, "read_next")]

    # A driver that is not true of the article gives way to the next: nobody reads 0, and it is not old.
    drivers = Drivers(np.array([[1, 0, 2]], np.int32), np.array([[[0, 0, 9, 1]] * 3], np.float32))
    [message] = desk.recommender.lists(Scored(candidates, ModelScores(7, fused, None, drivers, meanings)))
    assert [item.reason for item in message.items] == ["new", "trending", "new"]


def test_because_names_the_current_article_if_its_readers_go_on_to_the_item(desk: Desk) -> None:
    desk.publish(8)
    for n in range(300):
        first, then = (0, 1) if n % 20 == 19 else (2 + n % 6, 2 + (n + 1 + n // 6 % 5) % 6)
        desk.send(view(f"r{n}", first, NOON_MS + 2 * n), view(f"r{n}", then, NOON_MS + 2 * n + 1))
    [special, plain] = desk.send(view("reader", 0, NOON_MS + 700), view("other", 2, NOON_MS + 701))
    assert {item["article_id"]: item["because"] for item in special["items"] if "because" in item} == {"1": "0"}
    assert {(item["reason"], item.get("because")) for item in plain["items"][:5]} == {("read_next", None)}


def test_readers_keep_their_group_and_get_its_strategy(desk: Desk) -> None:
    groups = Group("ours", "follow", 2), Group("plain", "popular"), Group("theirs", "existing")
    desk.recommender.policy = Policy(experiment=ExperimentSettings("test", groups, first_time_strategy="popular"))
    desk.publish(5)
    first, second, third = (desk.send(*(view(f"r{n}", k, NOON_MS + k) for n in range(1000))) for k in range(3))
    assert {(message["group"], message["strategy"]) for message in first} == {("first-time", "popular")}
    assert [message["group"] for message in second] == [message["group"] for message in third]
    kinds = Counter((message["group"], message["strategy"], len(message["items"])) for message in third)
    assert kinds == pytest.approx(
        {("ours", "follow", 2): 500, ("plain", "popular", 2): 250, ("theirs", "existing", 0): 250}, abs=50
    )
    assert next(iter(third[0])) == "recommendation_id"


def test_a_deletion_cuts_the_history_and_the_trail_at_its_place_in_the_stream(desk: Desk) -> None:
    desk.publish(3)
    messages = desk.send(view("leaver", 0), view("leaver", 1, NOON_MS + 1), Forget("leaver"))
    assert numbers(messages[1]) == [2]
    candidates = desk.recommender.score([view("leaver", 2, NOON_MS + 2)], desk.readers.find).candidates
    assert not candidates.views.trail.any()
    assert candidates.requests.records["count"].tolist() == [2]


def test_queries_leave_no_trace_of_unknown_names(desk: Desk) -> None:
    desk.publish(2, portal_id={0: "coast"})
    engine = desk.recommender.engine
    assert desk.ask(article_id="unknown", portal_id="nowhere", excluded=[12345]) == [1]
    assert (list(engine.catalogue.rows), list(engine.catalogue.names)) == (["0", "1"], ["coast"])


def test_a_reader_of_agency_copy_gets_it_again_only_to_fill_the_list(desk: Desk) -> None:
    desk.publish(4, title={0: "Quay shut", 1: "Ferries move"}, body={0: REPORT, 1: REPORT})
    assert numbers(desk.send(view("reader", 0))[0]) == [2, 3, 1]


def test_a_pinned_twin_stands_in_for_the_others_and_an_edit_parts_twins(desk: Desk) -> None:
    desk.publish(4, url=dict.fromkeys(range(3), "https://news.example/weather"))
    desk.send(Rule("r", "pin", "2", position=2))
    assert desk.listed() == [3, 2]
    desk.send(Article("0", url="https://news.example/tides", published_at_ms=NOON_MS - HOUR_MS))
    assert desk.listed() == [0, 2, 3]
    desk.set(distinct_stories=False)
    assert desk.listed() == [0, 2, 1, 3]


def test_a_sites_own_address_and_a_short_title_make_no_twins(desk: Desk) -> None:
    desk.publish(3, url=dict.fromkeys(range(3), "https://news.example/"), title=dict.fromkeys(range(3), "Weather"))
    assert desk.listed() == [0, 1, 2]


def test_an_old_story_is_listed_while_it_is_read_or_promoted_and_else_only_fills_up(desk: Desk) -> None:
    desk.publish(3)
    desk.send(*(Article(str(n), published_at_ms=NOON_MS - 40 * DAY_MS) for n in (7, 8)))
    desk.send(*(view(f"r{n}", 7) for n in range(500)))
    assert desk.listed("first") == [7, 0, 1, 2, 8]
    # Another article keeps the site awake, so only the day without a reader of 7 can sink it.
    desk.send(*(view(f"owl {hour}", "elsewhere", NOON_MS + hour * HOUR_MS) for hour in range(1, 25)))
    [message] = desk.send(view("second", "elsewhere", NOON_MS + DAY_MS + 1))
    assert (numbers(message), reasons(message)["7"]) == ([0, 1, 2, 7, 8], "filler")
    desk.send(Rule("r", "boost", "8", factor=2))
    assert desk.listed("third", NOON_MS + DAY_MS + 2)[0] == 8


def test_a_large_archive_fills_a_list_of_a_rare_category_or_portal(desk: Desk) -> None:
    desk.publish(2500, category={2400: "rare"}, portal_id={n: "small" if n == 2450 else "large" for n in range(2500)})
    assert desk.ask(categories=["rare", "typo"]) == [2400]
    assert desk.listed(portal="small") == [2450]
    assert (desk.ask(categories=["typo"]), desk.listed("lost", portal="typo")) == ([], [])


def test_the_second_part_of_a_series_is_no_copy_of_the_first(desk: Desk) -> None:
    desk.publish(3, title={n: f"How the harbour authority lost the northern quay, part {n + 1}" for n in range(2)})
    assert numbers(desk.send(view("reader", 0))[0]) == [1, 2]
