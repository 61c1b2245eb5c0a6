"""Rules by tag, author, placement and the article being read, and articles with several homes or with updates."""

from msgspec.structs import replace

from messages.events import Article, Condition, Rule
from tests.desk import NOON_MS, numbers, view


def test_a_condition_outranks_a_pin(desk):
    many = (*(f"tag {n}" for n in range(20)), "Tragedy")
    desk.publish(4, tags={0: many, 3: ("sponsored",)})
    desk.send(Rule("paid", "pin", "3"), Rule("tact", "block", tag="Sponsored", when_reading=Condition(tag="tragedy")))
    assert desk.ask(article_id="0") == numbers(desk.send(view("reader", 0))[0]) == [1, 2]
    assert desk.ask(user_id="reader") == [1, 2]
    assert desk.ask(article_id="1")[0] == desk.rank([1, 3])[0] == 3


def test_a_rule_keeps_to_its_author_and_its_placement(desk):
    desk.publish(3, authors={2: ("A", "B", "C")}, tags={1: ("c",)})
    desk.send(Rule("column", "boost", author="c", factor=9, placement="front"))
    assert desk.ask(placement="front") == [2, 0, 1]
    assert desk.ask(placement="box") == desk.listed() == [0, 1, 2]


def test_an_edit_takes_tags_away_and_adds_them(desk):
    desk.publish(2, tags={0: ("a", "b"), 1: ("c",)})
    desk.send(Rule("r", "block", tag="b"))
    assert desk.ask() == [1]
    desk.publish(2, tags={0: ("a",), 1: ("c", "d", "b")})
    assert desk.ask() == [0]


def test_every_category_counts_for_filters_rules_and_the_cap(desk):
    desk.publish(4, category={0: ("sport", "local"), 1: "local", 2: ("art", "sport"), 3: "art"})
    assert desk.ask(categories=["sport"]) == [0, 2]
    desk.set(category_cap=1)
    assert desk.ask(limit=2) == [0, 3]
    desk.send(Rule("r", "block", category="local"))
    assert desk.ask() == [2, 3]


def test_an_article_is_shown_on_each_of_its_portals_and_no_other(desk):
    desk.publish(3, portal_id={0: ("coast", "hills"), 1: ("city",)})
    offered = [desk.ask(portal_id=portal) for portal in ("coast", "hills", "city", "unknown", None)]
    assert offered == [[0, 2], [0, 2], [1, 2], [2], [0, 1, 2]]


def test_a_live_blog_comes_again_after_an_update(desk):
    text = {"title": "Storm: live", "teaser": "All the news from the coast as it happens, from our reporters"}
    blog, story = Article("0", is_live=True, body="9:00", **text), Article("1", body="9:00")
    desk.send(blog, story, view("reader", 1, NOON_MS - 3), view("reader", 0, NOON_MS - 2), blog)
    assert desk.ask(user_id="reader") == []
    desk.send(replace(blog, body="9:05"), replace(story, body="9:05"))
    assert (desk.ask(user_id="reader"), desk.ask(user_id="reader", article_id="0")) == ([0], [])
    assert numbers(desk.send(view("reader", 0, NOON_MS - 1))[0]) == desk.ask(user_id="reader") == []
