"""Orders and goals in a backtest of the generated newsroom."""

import numpy as np
import pytest

from messages.events import Impression, Pageview, Withdrawal
from replay.backtest import backtest
from replay.newsroom import generate
from serving.models.versions import ModelFolder
from training.learner import Learner
from training.pages import PageOrders, spells
from training.settings import TrainingSettings

NEWSROOM = generate(days=0.6, readers=1000, front_pages=True)


def run(events, folder, from_ms):
    orders = []
    learner = Learner(TrainingSettings(effort=0.5), "fused", ModelFolder(folder), lambda *_: None)
    learner.orders = PageOrders(from_ms, orders.extend, {})
    backtest([events], learner, from_ms, [])
    return orders


def auc(pages):
    """Each is an order and what was opened."""
    return np.mean([1 - order.index(opened) / (len(order) - 1) for order, opened in pages])


def test_the_page_ranker_beats_the_order_shown_and_sees_nothing_later(tmp_path):
    events, from_ms = NEWSROOM.events(), NEWSROOM.pageviews[4001].timestamp_ms
    orders = run(events, tmp_path / "whole", from_ms)
    pages = [page for page in NEWSROOM.impressions if page.timestamp_ms >= from_ms]
    assert [order.recommendation_id for order in orders] == [page.recommendation_id for page in pages]
    listed = [[item.article_id for item in order.items] for order in orders]
    assert [sorted(ids) for ids in listed] == [sorted(page.article_ids) for page in pages]
    assert ModelFolder(tmp_path / "whole").newest().showings
    opened = {view.recommendation_id: view.article_id for view in NEWSROOM.pageviews}
    clicked = [(i, opened[page.recommendation_id]) for i, page in enumerate(pages) if page.recommendation_id in opened]
    assert (
        auc((listed[i], name) for i, name in clicked) > 0.72 > auc((pages[i].article_ids, name) for i, name in clicked)
    )
    assert run(events[: events.index(pages[40]) + 1], tmp_path / "cut", from_ms) == orders[:41]


@pytest.mark.parametrize(
    ("between", "after_ms", "is_together"),
    [
        (Pageview("other", "known", 1), 30_000, True),
        (Pageview("other", "known", 1), 30_001, False),
        (Pageview("second", "known", 1), 2, False),
        (Pageview("other", "new", 1), 2, False),
        (Withdrawal("known"), 2, False),
    ],
)
def test_pages_are_ranked_together_only_where_nothing_of_their_own_comes_between(between, after_ms, is_together):
    first, second = Impression("1", "first", 0), Impression("2", "second", after_ms)
    found = [*spells([Pageview("second", "known", 0), first, between, second], {"known"})]
    assert found == ([(1, [first, second])] if is_together else [(1, [first]), (3, [second])])


def test_the_subscription_goal_raises_conversions(tmp_path):
    newsroom = generate(readers=3000, days=2, front_pages=True)
    events = [event for event in newsroom.events() if not isinstance(event, Impression)]
    learner = Learner(TrainingSettings(), "follow", ModelFolder(tmp_path), lambda *_: None)
    learner.train = lambda: None
    from_ms = newsroom.pageviews[20_000].timestamp_ms
    change = backtest([events], learner, from_ms, []).goals.report()["subscriptions"].differences
    assert change["conversions_per_list"].value > change["conversions_per_list"].margin
    assert change["recall"].value < 0
