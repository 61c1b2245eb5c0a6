import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from messages.events import Article, Pageview, Withdrawal
from messages.queries import ListQuery
from ranking.queries import candidates_for
from ranking.sources.protocol import Quotas
from ranking.state.histories import Reader
from tests.timeline import DAY, MINUTE, NOON, Timeline, article, stored_bytes, view

SHELF = [article(name, -60 - age) for age, name in enumerate("abcdefghijklmn")]  # "a" is the newest


def test_popular_comes_first_and_the_newest_fill_up():
    reads = [view(1, "m", 0), view(2, "m", 1), view(3, "k", 2), view(4, "a", 3)]
    assert Timeline().lists(SHELF + reads, "popular")[-1] == list("mkbcdefghi")


def test_follow_prefers_what_others_read_next():
    popular = [view(f"p{n}", "b", n) for n in range(6)]
    onward = [event for n in range(4) for event in (view(n, "a", 10 + n), view(n, "n", 10.5 + n))]
    assert Timeline().lists([*SHELF, *popular, *onward, view("me", "a", 20)])[-1][:2] == ["n", "b"]
    assert Timeline().lists([*SHELF, *popular, *onward, view("me", "c", 20)])[-1][0] == "b"


def test_a_read_after_half_an_hour_does_not_follow():
    _, feature = Timeline().last(
        [*SHELF, view(1, "a", 0), view(1, "n", 31), view(2, "a", 32), view(2, "m", 33), view(3, "a", 34)]
    )
    assert feature("follow_count_long")["n"] == pytest.approx(0.03)
    assert feature("follow_count_long")["m"] == pytest.approx(1.03, abs=0.01)


def test_one_reader_counts_once_however_often_they_come():
    bot = [view("bot", "n", second / 60) for second in range(100)]
    _, feature = Timeline().last([*SHELF, *bot, view(1, "m", 2), view(2, "m", 2), view(3, "a", 3)])
    assert feature("reads_ever")["n"] == pytest.approx(1.05, abs=0.01)
    assert feature("reads_ever")["m"] == pytest.approx(2.05, abs=0.01)


def test_a_reader_of_300_articles_is_offered_none_of_them():
    shelf = [article(n, -1 - n) for n in range(312)]
    assert Timeline().lists(shelf + [view("me", n, n) for n in range(300)])[-1] == [str(n) for n in range(300, 310)]


def test_a_click_before_its_article_counts_once_the_record_comes():
    lists = Timeline().lists([*SHELF, view(1, "x", 0), view(2, "a", 1), article("x", -500), view(3, "b", 2)], "popular")
    assert "x" not in lists[1]
    assert set(lists[2][:2]) == {"a", "x"}


def test_one_wrong_timestamp_expires_nothing():
    shelf = [article(n, expires_at_ms=NOON + DAY) for n in range(12)]
    lists = Timeline().lists([*shelf, view(1, 0, 0), view(2, 0, 400 * 1440), view(3, 0, 1)])
    assert len(lists[2]) == 10


def test_the_clock_follows_a_real_gap():
    timeline = Timeline()
    timeline.lists([*SHELF, view(0, "a", 0), *(view(n, "a", 9 * 1440 + n) for n in range(1, 5))])
    assert timeline.engine.clock.now_ms == NOON + 9 * DAY + 4 * MINUTE


def test_a_late_pageview_gets_a_list_for_the_readers_latest_portal():
    shelf = [article(f"{portal}{n}", portal_id=portal) for portal in "xy" for n in range(12)]
    lists = Timeline().lists([*shelf, view(1, "x0", 5, portal_id="x"), view(1, "y0", 1, portal_id="y")])
    assert {name[0] for name in lists[1]} == {"x"}


_IDS = st.integers(0, 24).map(str)
_PLACES = st.sampled_from([None, None, "p", "q"])
_MINUTES = st.none() | st.integers(-50, 150).map(lambda minute: NOON + minute * MINUTE)
_ARTICLES = st.builds(
    Article,
    _IDS,
    category=_PLACES,
    publisher_id=_PLACES,
    portal_id=_PLACES,
    published_at_ms=_MINUTES,
    expires_at_ms=_MINUTES,
)
_VIEWS = st.tuples(st.sampled_from("uvw"), _IDS, _PLACES, _PLACES)
_SCRIPTS = st.lists(_ARTICLES | _ARTICLES | _VIEWS | _VIEWS | st.builds(Withdrawal, _IDS), min_size=30, max_size=90)


def timed(script):
    return [
        Pageview(step[0], step[1], NOON + minute * MINUTE, *step[2:]) if isinstance(step, tuple) else step
        for minute, step in enumerate(script)
    ]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(_SCRIPTS)
def test_lists_hold_exactly_what_may_be_shown(script):
    events, records, read = timed(script), {}, set()
    lists = iter(Timeline().lists(events))
    for event in events:
        if isinstance(event, Article):
            records[event.article_id] = event
        elif isinstance(event, Withdrawal):
            records.pop(event.article_id, None)
        else:
            read.add((event.user_id, event.article_id))
            allowed = {
                record.article_id
                for record in records.values()
                if (event.user_id, record.article_id) not in read
                and (record.published_at_ms or 0) <= event.timestamp_ms < (record.expires_at_ms or 2**62)
                and (None in (record.publisher_id, event.publisher_id) or record.publisher_id == event.publisher_id)
                and (None in (record.portal_id, event.portal_id) or record.portal_id == event.portal_id)
            }
            listed = next(lists)
            assert set(listed) <= allowed
            assert len(set(listed)) == len(listed) == min(len(allowed), 10)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(_SCRIPTS)
def test_a_batch_gives_the_features_that_one_event_at_a_time_gives(script):
    def described(batch_size):
        timeline = Timeline(batch_size)
        return [
            (
                step.context[i].tolist(),
                {row: step.features[:, i, k].tolist() for k, row in enumerate(step.articles[i]) if row},
            )
            for step in timeline.steps(timed(script))
            for i in range(len(step.places))
        ]

    for (context, together), (single_context, single) in zip(described(256), described(1), strict=True):
        assert context == single_context
        # Undated articles of one batch may change places among the newest, which alone decides a few candidates.
        for row in together.keys() & single.keys():
            np.testing.assert_allclose(together[row], single[row], atol=1e-5)


def test_a_replay_of_earlier_days_is_counted_apart_however_it_is_batched():
    shelf = [article(name, -20 * 1440) for name in "abcdefghijklmn"]
    live = [view(f"live {n}", "a", n) for n in range(3)]
    replayed = [view(f"earlier {n}", "n", n / 100 - 10 * 1440) for n in range(1500)]
    for batch_size in (1, 256):
        timeline = Timeline(batch_size)
        ends = [view("then", "b", 20 - 10 * 1440), view("now", "b", 4)]
        then, now = timeline.lists([*shelf, *live, *replayed, *ends], "popular")[-2:]
        assert (then[0], now[0], timeline.engine.clock.now_ms) == ("n", "a", NOON + 4 * MINUTE)


def test_a_tracker_that_makes_up_portals_costs_bounded_memory_and_shuts_out_no_real_one():
    timeline, junk = Timeline(), [view(n, "a", 1, portal_id=f"junk {n}") for n in range(5000)]
    real = [
        article("local", portal_id="coast"),
        view("x", "n", 2, portal_id="coast"),
        view("y", "b", 3, portal_id="coast"),
    ]
    listed = timeline.lists([*SHELF, *junk, *real], "popular")[-1]
    assert (listed[0], "local" in listed) == ("n", True)
    (without := Timeline()).lists([*SHELF, *real])
    assert len(stored_bytes(timeline.engine)) - len(stored_bytes(without.engine)) < 20 * 2**20


def test_a_mistyped_category_is_not_searched_for_in_the_whole_archive():
    timeline = Timeline()
    timeline.lists([article(n, -n, category="usual") for n in range(1, 5000)])
    # Only a search that went through them all could find this one.
    timeline.engine.catalogue.facts["category"][4500] = -1
    asked = candidates_for(timeline.engine, [ListQuery(categories=["typo"])], [view("me", "")], [Reader()], Quotas())
    assert asked.requests.records["count"].tolist() == [0]
