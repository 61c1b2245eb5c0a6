from collections import defaultdict
from random import Random

import pytest

from messages.events import Forget, Impression, Pageview
from messages.experiments import ExperimentSettings
from messages.recommendations import Item, encode, recommendation
from replay.newsroom import generate
from streams.monitor.evaluation import OnlineEvaluation
from tests.timeline import stored_bytes


def sent(view, articles, strategy="fused"):
    return encode(recommendation(view, strategy, 1, [Item(name) for name in articles])), 0


def take(evaluation, views, offset=0, final_before=1):
    evaluation.add_pageviews(views, [offset] * len(views), [0] * len(views))
    return evaluation.claim(final_before)


def test_the_scores_are_those_of_a_slow_count_over_the_whole_log():
    views, random = generate(days=1, readers=200, articles_per_day=20).pageviews, Random(0)
    articles = sorted({view.article_id for view in views})
    lists = {view: random.sample(articles, 12) for view in views if random.random() < 0.95}
    by_reader, ranks = defaultdict(list), []
    for view in views:
        earlier = by_reader[view.user_id]
        is_unread = all(view.article_id != other.article_id for other in earlier)
        if earlier and is_unread and 0 < view.timestamp_ms - earlier[-1].timestamp_ms <= 1_800_000:
            top = lists.get(earlier[-1], [])[:10]
            ranks.append(top.index(view.article_id) + 1 if view.article_id in top else float("inf"))
        earlier.append(view)

    evaluation = OnlineEvaluation("fused", ExperimentSettings())
    for start in range(0, len(views), 500):
        batch = views[start : start + 500]
        evaluation.add_lists(sent(view, lists[view]) for view in batch if view in lists)
        take(evaluation, batch + batch[-20:])  # the intake sends some again after a crash
    scores = evaluation.timeline.overall()
    assert scores.questions == len(ranks) > 500
    assert scores.recall["served"] == pytest.approx(sum(rank <= 10 for rank in ranks) / len(ranks), abs=1e-4)
    assert scores.mrr["served"] == pytest.approx(sum(1 / rank for rank in ranks) / len(ranks), abs=1e-4)
    assert scores.mrr["popular"] > scores.mrr["served"]  # those are random


def test_a_pageview_waits_for_its_list_until_the_workers_have_passed_it():
    evaluation, first, second = (
        OnlineEvaluation("fused", ExperimentSettings()),
        Pageview("u", "a", 1),
        Pageview("u", "b", 2),
    )
    assert not take(evaluation, [first, second], offset=5, final_before=5)
    evaluation.add_lists([sent(first, "cb", "follow")])
    assert not evaluation.claim(5)
    assert evaluation.claim(6)
    assert (evaluation.timeline.overall().mrr["served"], evaluation.missing_lists) == (0.5, 1)
    assert (evaluation.sampled_lists, evaluation.sampled_fallbacks) == (1, 1)


def test_the_sites_own_lists_are_not_scored():
    evaluation, first = OnlineEvaluation("fused", ExperimentSettings()), Pageview("u", "a", 1)
    evaluation.add_lists([sent(first, "", "existing")])
    take(evaluation, [first, Pageview("u", "b", 2)])
    assert evaluation.timeline.overall().questions == 0


def test_nothing_names_a_forgotten_reader():
    evaluation, view = (
        OnlineEvaluation("fused", ExperimentSettings()),
        Pageview("reader-to-forget", "a", 1, recommendation_id="r"),
    )
    evaluation.add_lists([sent(view, "b")])
    evaluation.experiment.show(Impression("r", view.user_id, 1))
    take(evaluation, [view])
    assert b"reader-to-forget" in stored_bytes(evaluation)
    evaluation.add_other(Forget(view.user_id), 0)
    evaluation.claim(1)
    assert b"reader-to-forget" not in stored_bytes(evaluation)
