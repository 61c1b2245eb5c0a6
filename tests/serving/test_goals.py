from msgspec.structs import replace

from messages.events import Conversion, Rule, stable_key
from messages.experiments import ExperimentSettings, Group
from messages.placements import ListSettings
from serving.composer import Policy
from tests.desk import NOON_MS, view


def read_by(readers, article, **fields):
    """Each then moves on, which is when a reading time counts."""
    visits = ((f"{article}-{n}", NOON_MS - 1000) for n in range(readers))
    return [v for name, ms in visits for v in (replace(view(name, article, ms), **fields), view(name, "x", ms + 1))]


def test_reading_time_lifts_what_holds_its_readers(desk):
    desk.publish(2)
    desk.send(*read_by(30, 0, engaged_s=10), *read_by(20, 1, engaged_s=100))
    assert (desk.ask(), desk.ask(settings=ListSettings(goal="reading_time"))) == ([0, 1], [1, 0])
    groups = (Group("patient", "fused", goal="reading_time"),)
    desk.recommender.policy = Policy(experiment=ExperimentSettings(groups=groups))
    assert desk.ask(user_id="reader") == [1, 0]


def test_subscriptions_lift_what_converts_and_its_kind_but_only_for_visitors(desk):
    desk.publish(3, is_paywalled={1: True, 2: True})
    desk.set(goal="subscriptions")
    desk.send(*read_by(60, 0), *read_by(40, 1), *read_by(30, 2))
    assert desk.ask() == [0, 1, 2]
    desk.send(*[Conversion("0-0", NOON_MS, "0")] * 50, *(Conversion(f"1-{n}", NOON_MS, "1") for n in range(20)))
    assert (desk.ask()[0], desk.ask(is_subscriber=True)) == (1, [0, 1, 2])
    desk.publish(5, is_paywalled={1: True, 2: True, 4: True})
    assert desk.ask()[-2:] == [4, 3]


def test_a_visitor_and_a_subscriber_get_their_own_shares_of_paywalled_stories(desk):
    desk.publish(60, is_paywalled=dict.fromkeys(range(50), True))
    desk.set(paywalled_share=0.2, subscriber_paywalled_share=0.7)
    desk.send(replace(view("member", "x", NOON_MS - 1), is_subscriber=True), view("member", "y"))
    assert desk.ask(user_id="visitor") == desk.ask(user_id="member", is_subscriber=False) == [0, 1, *range(50, 58)]
    assert desk.ask(user_id="member") == [*range(7), 50, 51, 52]
    desk.send(Rule("scoop", "pin", "9"))
    assert desk.ask(limit=3) == [9, 50, 51]


def test_similar_articles_keep_to_a_placements_share_and_cap(desk):
    desk.publish(6, is_paywalled={0: True, 1: True}, category={2: "a", 3: "a"})
    near = {"purpose": "similar", "neighbours": [stable_key(str(n)) for n in range(6)], "limit": 4}
    assert desk.ask(**near, settings=ListSettings(paywalled_share=0.25, category_cap=1)) == [0, 2, 4, 5]
    desk.set(category_cap=1)
    assert desk.ask(**near) == [0, 1, 2, 3]
