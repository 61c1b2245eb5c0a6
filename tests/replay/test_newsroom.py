from collections import Counter, defaultdict
from itertools import islice
from statistics import mean, median

import pytest

from messages.events import Article
from messages.parsing.settings import InputSettings
from replay.log import open_log
from replay.newsroom import generate, time_of
from replay.newsroom.ongoing import OngoingNewsroom

HOUR_MS = 3_600_000


@pytest.fixture(scope="module")
def newsroom():
    return generate()


@pytest.fixture(scope="module")
def articles(newsroom):
    return {article.article_id: article for article in newsroom.articles}


def test_the_seed_decides_everything():
    assert generate(1, days=0.5, readers=30) == generate(1, days=0.5, readers=30) != generate(2, days=0.5, readers=30)


def test_its_files_read_back_as_the_same_events(newsroom, tmp_path):
    newsroom.write(tmp_path)
    with open_log([f"{tmp_path}/pageviews.parquet"], [f"{tmp_path}/articles.parquet"], InputSettings()) as log:
        events = [event for chunk in log.events() for event in chunk]
    assert [event for event in events if hasattr(event, "user_id")] == newsroom.pageviews
    assert [event for event in events if hasattr(event, "title")] == newsroom.articles


def test_readers_read_only_what_they_could_see_and_each_article_once(newsroom, articles):
    for pageview in newsroom.pageviews:
        article = articles[pageview.article_id]
        assert article.published_at_ms <= pageview.timestamp_ms
        assert article.portal_id in (None, pageview.portal_id)
    assert len({(view.user_id, view.article_id) for view in newsroom.pageviews}) == len(newsroom.pageviews)


def test_lists_can_be_full_from_the_first_pageview(newsroom):
    start_ms = newsroom.pageviews[0].timestamp_ms
    assert sum(article.published_at_ms < start_ms and article.portal_id is None for article in newsroom.articles) > 40


def test_tastes_last_and_are_finer_than_categories(newsroom, articles):
    histories = defaultdict(list)
    for pageview in newsroom.pageviews:
        histories[pageview.user_id].append(pageview.article_id)
    assert median(map(len, histories.values())) >= 20
    same_topic = []
    for history in histories.values():
        half = len(history) // 2
        if half >= 10:
            ((favourite, _),) = Counter(newsroom.topics[read] for read in history[:half]).most_common(1)
            category = next(articles[read].category for read in history if newsroom.topics[read] == favourite)
            later = [read for read in history[half:] if articles[read].category == category]
            same_topic += [newsroom.topics[read] == favourite for read in later]
    assert mean(same_topic) > 0.55  # a category has three topics


def test_news_is_read_by_day_while_fresh_and_most_when_breaking(newsroom, articles):
    hours = Counter(view.timestamp_ms // HOUR_MS % 24 for view in newsroom.pageviews)
    assert hours[20] > 5 * hours[3]
    ages_ms = [view.timestamp_ms - articles[view.article_id].published_at_ms for view in newsroom.pageviews]
    assert median(ages_ms) < 18 * HOUR_MS
    reads = Counter(
        view.article_id for view, age_ms in zip(newsroom.pageviews, ages_ms, strict=True) if age_ms < HOUR_MS
    )
    breaking = [reads[article.article_id] for article in newsroom.articles if article.title.startswith("Breaking")]
    assert median(breaking) > 3 * median(reads.values())


def test_an_ongoing_newsroom_goes_on_in_time_order_with_articles_that_are_out():
    now_ms = 1_800_000_000_000
    newsroom = OngoingNewsroom(0, now_ms, "http://site")
    assert max(map(time_of, newsroom.past.events())) <= now_ms
    later = list(islice(newsroom.events_from(now_ms + 60_000), 5000))
    assert later == sorted(later, key=time_of) and time_of(later[-1]) < now_ms + 3_600_000
    known = set()
    for event in (*newsroom.past.articles, *later):
        if isinstance(event, Article):
            known.add(event.article_id)
        assert event.article_id in known
    assert len(known) > len(newsroom.past.articles)
