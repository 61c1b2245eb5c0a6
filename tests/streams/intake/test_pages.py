"""A tracker's events on a topic."""

import json

import pytest
from msgspec.structs import replace

from messages.events import Article, Pageview, Withdrawal
from messages.page_events import Skip
from messages.parsing.parser import Parser, to_json
from messages.parsing.settings import InputSettings
from messages.parsing.unused import UnusedFields
from messages.parsing.values import Rejected
from streams.intake.pages import PageResolver
from tests.trackers import ARTICLES, MS, SITE, VIEWS, ga4, segment, snowplow, snowplow_lines

NOW_MS = MS + 10**6


def outcomes(messages, resolver=None, by_http=False, **settings):
    parser, resolver = Parser(InputSettings(**settings)), resolver or PageResolver(has_pings=True)
    parsed = [parser.pageview((raw if isinstance(raw, str) else json.dumps(raw)).encode(), NOW_MS) for raw in messages]
    if by_http:
        parsed = [own if isinstance(own, Skip) else Parser().pageview(to_json(own), NOW_MS) for own in parsed]
    resolver.prepare_for(parsed, lambda: [ARTICLES])
    return [own if isinstance(own, Skip) else resolver.pageview(own) for own in parsed]


@pytest.mark.parametrize("by_http", [False, True])
@pytest.mark.parametrize(
    ("tracker", "rows"), [("snowplow", snowplow()), ("snowplow", snowplow_lines()), ("ga4", ga4())]
)
def test_each_ping_sends_its_pageview_again_with_more_reading_time(tracker, rows, by_http):
    read = [replace(VIEWS[0], engaged_s=seconds) for seconds in (10, 20, 30)]
    assert outcomes(rows, by_http=by_http, tracker=tracker, timezone="Asia/Tokyo") == [
        *(VIEWS[0], read[0], Skip.NO_ARTICLE, Skip.UNKNOWN_URL, read[1], Skip.OTHER_EVENT),
        *(VIEWS[1], read[2], Skip.PING, VIEWS[2]),
    ]


def test_segment_beside_messages_in_our_own_form():
    ours = [{"user_id": "r", "article_id": "a", name: MS} for name in ("timestamp_ms", "timestamp")]
    found = outcomes([*segment(), *ours], tracker="segment")
    assert [own for own in found if isinstance(own, Pageview)] == [*VIEWS, *[Pageview("r", "a", MS)] * 2]


def test_a_filter_holds_for_our_own_fields_too():
    views = [{"user_id": "r", "article_id": "a", "timestamp_ms": MS, "portal_id": name} for name in ("north", "test")]
    assert outcomes(views, only={"portal_id": "north"}) == [Pageview("r", "a", MS, portal_id="north"), Skip.OTHER_EVENT]


def test_the_articles_are_followed_once_they_are_loaded():
    resolver = PageResolver(has_pings=False)
    views = [{"user_id": "r", field: f"{SITE}/new", "timestamp_ms": MS} for field in ("url", "article_id")]
    assert outcomes(views, resolver) == [Skip.UNKNOWN_URL, Pageview("r", f"{SITE}/new", MS)]
    for edit in (Article("new", url=f"{SITE}/new/"), Withdrawal("new")):
        resolver.note(edit)
        assert outcomes(views, resolver) == [Pageview("r", "new", MS)] * 2


def test_a_word_for_no_id_is_no_reader():
    assert outcomes([{"user_id": "undefined", "article_id": "a", "timestamp_ms": MS}]) == [Skip.NO_READER]
    with pytest.raises(Rejected, match="no id"):
        Parser().merge_from({"user_id": "null", "from": "r"})


def test_unused_fields_are_noted_even_of_rejected_messages_and_stay_few():
    parser = Parser(InputSettings())
    parser.article_from({"article_id": "a", "link": "/a", "meta": {"pubDate": "today"}})
    with pytest.raises(Rejected):
        parser.pageview_from(snowplow()[0], NOW_MS)
    unused = parser.unused_fields()
    assert unused["article"] == UnusedFields(["link", "meta.pubDate"], {"url": "link", "published_at": "meta.pubDate"})
    assert unused["pageview"].suggested_tracker == "snowplow"
    for number in range(300):
        parser.article_from({"article_id": "a", f"field {number}": 1})
    assert len(parser.unused_fields()["article"].names) == 30


def test_a_patch_of_one_nested_field_leaves_its_neighbours():
    parser = Parser(InputSettings(article_columns={"title": "meta.headline", "url": "meta.link"}))
    assert parser.patched(Article("a", "Old", url="/a"), {"meta": {"headline": "New"}}) == Article("a", "New", url="/a")
