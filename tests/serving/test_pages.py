"""The order of a page, before there is a model."""

from random import Random

from messages.events import Article, Impression, Rule, Withdrawal
from tests.desk import NOON_MS, view


def test_a_page_keeps_what_was_read_and_loses_only_what_may_not_be_shown(desk):
    story = dict.fromkeys([1, 2], "The same words under two ids, long enough to be twins")
    desk.publish(
        8, title=story, portal_id={5: "hills"}, expires_at_ms={6: NOON_MS}, category=dict.fromkeys(range(8), "c")
    )
    desk.set(category_cap=1)
    desk.send(
        Withdrawal("3"), Rule("legal", "block", "4"), Article("8", published_at_ms=NOON_MS + 1), view("reader", 0)
    )
    assert sorted(desk.rank([*range(10), 1], portal_id="coast")) == [0, 1, 2, 7]
    assert desk.rank([]) == desk.rank([99]) == []


def test_without_impressions_it_is_the_order_of_the_next_read(desk):
    desk.publish(4)
    desk.send(*(view(f"r{n}", article) for article, readers in ((2, 6), (0, 3), (3, 1)) for n in range(readers)))
    assert desk.rank([0, 1, 2, 3]) == desk.ask(user_id="reader") == [2, 0, 3, 1]


def test_news_values_and_fixed_places_are_respected(desk):
    desk.publish(500, news_value={7: 1.0, 8: 0.6, 0: 0.0})
    desk.send(Rule("second", "pin", "400", position=2), Rule("absent", "pin", "499"))
    order = desk.rank(list(range(499)))
    assert (order[:4], order[-1], len(order)) == ([7, 400, 8, 1], 0, 499)


def test_an_article_gets_no_credit_for_its_place(desk):
    """Place 1 draws five times the clicks of place 2. Article 0 always has it, and article 1 does twice as well."""
    desk.publish(12)
    random, events = Random(0), []
    for n in range(6000):
        first, second = random.sample(range(2, 12), 2)
        page = [(0, second), (first, 1), (first, second)][n % 3]
        events.append(Impression(str(n), str(n), NOON_MS, article_ids=(*map(str, page),)))
        chances = zip(page, (0.25, 0.05), strict=True)
        events += [view(str(n), name) for name, chance in chances if random.random() < chance * (1 + (name == 1))]
    clicks = [sum(getattr(event, "article_id", "") == name for event in events) for name in "01"]
    assert clicks[0] > 2 * clicks[1]
    desk.send(*events, *(view(f"from search {n}", 1) for n in range(clicks[0] - clicks[1])))  # now equally popular
    assert desk.rank([0, 1]) == [1, 0]


def test_one_reader_cannot_bury_an_article_for_others(desk):
    desk.publish(2)
    desk.send(*(view(f"r{n}", 0) for n in range(2)), view("r", 1))
    desk.show("bot", [0], times=3000)
    assert desk.rank([1, 0]) == [0, 1]
