"""The signals that come of who reads what, and of the side fields."""

from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from messages.events import Forget, Pageview
from messages.queries import ListQuery
from ranking.queries import candidates_for
from ranking.sources.protocol import Quotas
from ranking.state import lifts
from ranking.stored import to_arrays
from replay.newsroom import generate
from tests.timeline import Timeline, article, view, with_side_fields

ARTICLES = [article(f"{side}{n}", tags=(side, "news"), authors=(f"{side} writer",)) for side in "ab" for n in range(8)]


def two_camps(**fields):
    """Readers keep to the a's or to the b's. Each field has one value for either."""
    random, views = Random(0), []
    for reader in range(600):
        own = {name: values[reader % 2] for name, values in fields.items()}
        for step, n in enumerate(random.sample(range(8), 4)):
            views.append(view(reader, f"{'ab'[reader % 2]}{n}", reader + step / 5, **own))
    return [*ARTICLES, *views]


def prefers_the_as(values):
    return min(x for name, x in values.items() if "a" in name) > max(x for name, x in values.items() if "b" in name)


@pytest.mark.parametrize(
    "name", ["id_match_current", "id_match_history", "lift_current", "lift_recent", "tag_lift", "author_lift"]
)
def test_a_reader_of_one_camp_is_matched_with_its_articles(name):
    _, feature = Timeline().last([*two_camps(), view("new", "a0", 601), view("new", "a1", 602)])
    assert prefers_the_as(feature(name))


@pytest.mark.parametrize(
    ("name", "field", "values", "asked"),
    [
        ("audience_device", "device", ("phone", "desktop"), "Phone"),
        ("audience_region", "region", ("north", "south"), "north"),
        ("audience_subscriber", "is_subscriber", (False, True), False),
        ("audience_referrer", "referrer", ("https://www.search.example/?q=1", "mail"), "http://search.example/other"),
    ],
)
def test_a_side_field_tells_a_first_time_readers_camp(name, field, values, asked):
    timeline = Timeline()
    _, feature = timeline.last([*two_camps(**{field: values}), view("new", "other", 601, **{field: asked})])
    assert prefers_the_as(feature(name))
    _, feature = timeline.last([view("without the field", "other", 602)])
    np.testing.assert_allclose([*feature(name).values()], 1, atol=1e-4)


def test_transitions_go_by_the_situation():
    paths = [("a0", "a2", "a3", "search"), ("a1", "a2", "a4", "mail")] * 5
    views = [
        view(reader, name, reader + step / 5, referrer=path[-1])
        for reader, path in enumerate(paths)
        for step, name in enumerate(path[:-1])
    ]
    _, feature = Timeline().last([*ARTICLES, *views, view("new", "a0", 11), view("new", "a2", 12, referrer="mail")])
    assert feature("next_after_two")["a3"] > 0.6 > 0.01 > feature("next_after_two")["a4"]
    assert feature("next_by_referrer")["a4"] > 0.6 > 0.01 > feature("next_by_referrer")["a3"]
    assert feature("next_just_now")["a3"] == pytest.approx(feature("next_just_now")["a4"], rel=0.1)


def test_a_candidate_has_its_place_in_the_order_of_age():
    shelf = [article(name, -60 + 10 * place) for place, name in enumerate("abcdef")]
    _, feature = Timeline().last([*shelf, view("r", "f"), view("r", "d", 1)])
    assert feature("unread_between") == pytest.approx({"a": 2.5, "b": 1.5, "c": 0.5, "e": 0.5}, rel=1e-4)
    assert feature("newer_reads") == pytest.approx({"a": 2.5, "b": 2.5, "c": 2.5, "e": 1.5}, rel=1e-4)
    assert feature("minutes_from_a_read") == pytest.approx({"a": 31, "b": 21, "c": 11, "e": 11}, rel=1e-4)


def test_spare_room_goes_to_what_is_read_with_an_earlier_read():
    def is_offered(later_reads):
        recent = [article(f"new{n}", -1) for n in range(60)]
        old = [article("first", -9000), article("companion", -9000), *(article(n, -9000) for n in range(9))]
        crowd = [view(f"{n} {k}", f"new{n}", 2) for n in range(60) for k in range(3)]
        own = [view("r", name, 3 + step) for step, name in enumerate(["first", *range(later_reads)])]
        pair = [view("other", "first"), view("other", "companion", 1)]
        return "companion" in Timeline().last([*old, *recent, *pair, *crowd, *own])[0]

    assert (is_offered(5), is_offered(6)) == (True, False)


def test_reading_time_counts_once_the_reader_has_moved_on():
    timeline = Timeline()
    first = [view(n, "ab"[n % 2] + "0", n, engaged_s=5) for n in range(10)]
    updates = [replace(seen, engaged_s=300) for seen in first[::2]]
    _, feature = timeline.last([*ARTICLES, *first, *updates, view("new", "other", 11)])
    assert set(feature("reading_time").values()) == {1}
    _, feature = timeline.last([*(view(n, "other", 12) for n in range(10)), view("newer", "other", 13)])
    assert feature("reading_time")["a0"] > feature("reading_time")["a1"] > feature("reading_time")["b0"]


def features_by_article(timeline, events):
    ids = timeline.engine.catalogue.ids
    return [
        {ids[row]: step.features[:, i, k] for k, row in enumerate(step.articles[i]) if row}
        for step in timeline.steps(events)
        for i in range(len(step.places))
    ]


def test_workers_agree_whatever_their_rows_and_batches_and_nothing_later_is_seen():
    events = with_side_fields(generate(days=1, readers=150).events())
    one_by_one, other_rows = Timeline(batch_size=1), Timeline()
    for key in range(1, 50):
        other_rows.engine.catalogue.row_of_key(key)
    for own, other in zip(*(features_by_article(t, events) for t in (one_by_one, other_rows)), strict=True):
        assert own.keys() == other.keys()
        np.testing.assert_allclose([own[name] for name in own], [other[name] for name in own], atol=2e-3)


def test_a_query_sees_the_side_fields_of_a_pageview_in_transit():
    timeline, sent = Timeline(), view("new", "a0", 601, device="phone")
    timeline.lists(two_camps(device=("phone", "desktop")))
    query, reader = ListQuery(user_id="new", in_transit=[sent]), timeline.readers.find("new")
    found = candidates_for(timeline.engine, [query], [Pageview("new", "", sent.timestamp_ms)], [reader], Quotas())
    ids = [timeline.engine.catalogue.ids[row] for row in found.articles[0] if row]
    assert prefers_the_as(dict(zip(ids, found.feature("audience_device")[0], strict=False)))


def test_a_deleted_reader_leaves_no_traits():
    timeline = Timeline()
    timeline.lists([*ARTICLES, view("r", "a0", device="phone", engaged_s=9), view("r", "a1", 1, region="north")])
    assert any(to_arrays(timeline.engine)["trails/standings"].tobytes())
    timeline.lists([Forget("r")])
    assert not any(to_arrays(timeline.engine)["trails/standings"].tobytes())


def test_memory_does_not_grow_with_a_sites_values_or_past_the_limit_of_articles(monkeypatch):
    def sizes(fields, articles):
        timeline = Timeline()
        timeline.lists([view(n // 2, n % articles, n, **dict.fromkeys(fields, str(n))) for n in range(4000)])
        return {path: array.nbytes for path, array in to_arrays(timeline.engine).items() if "live/groups" in path}

    monkeypatch.setattr(lifts, "_MOST_ARTICLES", 64)
    few, many = sizes((), 100), sizes((), 4000)
    assert sizes(("device", "referrer", "region"), 100) == few
    assert [many[path] == few[path] for path in few if path.endswith("lifts/counts")] == [True, True]
