import base64
import json
import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from messages.dead_letters import dead_letter
from messages.errors import UserError
from messages.events import Article, Pageview, Withdrawal
from messages.page_events import Skip
from messages.parsing.parser import Parser, to_json
from messages.parsing.settings import InputSettings
from messages.parsing.values import NO_READER, Rejected
from messages.urls import ADDRESS_STARTS

NOW_MS = 1_709_546_400_000  # 2024-03-04T10:00:00Z
VIEW = {"user_id": "u", "article_id": "a", "timestamp_ms": NOW_MS}
parser = Parser(InputSettings())
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def view(**changes):
    return json.dumps(VIEW | changes).encode()


def nested(depth):
    return view()[:-1] + b', "extra": ' + b"[" * depth + b"]" * depth + b"}"


@pytest.mark.parametrize(
    ("written", "expected"),
    [("042", "042"), (" a ", " a "), (0, "0"), (-2, "-2"), (9007199254740993, "9007199254740993"), (42.0, "42")],
)
def test_ids_are_exact(written, expected):
    assert parser.pageview(view(user_id=written, article_id=written), NOW_MS) == Pageview(expected, expected, NOW_MS)


BAD_PAGEVIEWS = [
    (b"", "no value"),
    (b"{", "invalid JSON"),
    (view().replace(b'"u"', b'"\xff"'), "UTF-8"),
    (view(user_id="\ud800"), "UTF-8"),
    (b"[]", "not a JSON object"),
    (b"{}", "user_id is missing"),
    (view(user_id=""), "user_id is missing"),
    (view(user_id=True), "user_id is neither text nor an integer"),
    (view(article_id=["a"]), "article_id is neither text nor an integer"),
    (view(article_id=1.5), "article_id is neither text nor an integer"),
    (view(user_id="x" * 257), "longer than 256"),
    (view(user_id=10**30), "write it as text"),
    (view(timestamp_ms=None), "timestamp_ms is missing"),
    (view(timestamp_ms="soon"), "not a time"),
    (view(timestamp_ms=True), "not a time"),
    (view(timestamp_ms=-1), "before 1970"),
    (view(timestamp_ms=NOW_MS + 300_001), "in the future"),
    (view(timestamp_ms=NOW_MS * 10**9), "not between the years"),
    (view(fraction_read=35), "not between 0 and 1"),
    (view(fraction_read=math.nan), "invalid JSON"),
    (view(engaged_s="long"), "not a number"),
    (view(engaged_s=-1), "negative"),
    (nested(16), "nested more than 16"),
    (nested(100_000), "invalid JSON"),
    (view(extra="x" * 5_000_000), "larger than"),
]


@pytest.mark.parametrize(("raw", "reason"), BAD_PAGEVIEWS, ids=[reason for _, reason in BAD_PAGEVIEWS])
def test_a_bad_pageview_is_rejected_with_its_reason(raw, reason):
    with pytest.raises(Rejected, match=reason) as rejection:
        parser.pageview(raw, NOW_MS)
    assert len(str(rejection.value)) < 200


def test_what_is_just_within_the_limits():
    assert parser.pageview(nested(15), NOW_MS) == Pageview("u", "a", NOW_MS)
    assert parser.pageview(view(timestamp_ms=NOW_MS + 300_000), NOW_MS).timestamp_ms == NOW_MS + 300_000
    assert parser.pageview(view(timestamp_ms=5), NOW_MS).timestamp_ms == 5
    assert parser.pageview(view(fraction_read=1.08, portal_id=None), NOW_MS).fraction_read == 1


@pytest.mark.parametrize("raw", [view(article_id=None), view(article_id=""), b'{"user_id":"u","timestamp_ms":5}'])
def test_a_front_page_is_no_error(raw):
    assert parser.pageview(raw, NOW_MS) is Skip.NO_ARTICLE


def test_the_german_export_needs_no_mapping():
    fields = {
        "user_id": 7,
        "article_drive_id": "x",
        "page_view_start_local": "2024-03-04 11:00:00",
        "portal_id": 2,
        "publisher_id": 1,
        "fraction_article_read": 0.5,
        "time_engaged_in_s": 12,
        "page_view_id": "p",
    }
    berlin = Parser(InputSettings(timezone="Europe/Berlin"))
    assert berlin.pageview(json.dumps(fields).encode(), NOW_MS) == Pageview("7", "x", NOW_MS, "1", "2", 0.5, 12)
    assert berlin.pageview_from(fields | {"article_drive_id": None}, NOW_MS) is Skip.NO_ARTICLE


def test_a_mapping_wins_and_our_own_names_still_work():
    mapped = Parser(InputSettings(pageview_columns={"user_id": "Visitor ID", "timestamp_ms": "ts"}))
    assert mapped.pageview(view(visitor_id="v", ts=NOW_MS // 1000 - 1), NOW_MS) == Pageview("v", "a", NOW_MS - 1000)
    assert mapped.pageview(view(), NOW_MS) == Pageview("u", "a", NOW_MS)


def test_a_mapping_may_give_our_names_another_meaning_or_none():
    mapped = Parser(InputSettings(pageview_columns={"portal_id": "publisher_id", "engaged_s": ""}))
    assert mapped.pageview(view(publisher_id="p", engaged_s=3), NOW_MS) == Pageview("u", "a", NOW_MS, portal_id="p")


@pytest.mark.parametrize(
    "wrong", [{"timezone": "Berlin"}, {"timezone": ""}, {"encoding": "x"}, {"article_columns": {"headline": "x"}}]
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(UserError):
        InputSettings(**wrong)


def test_a_null_value_withdraws_the_article_in_the_key():
    assert parser.article("å".encode(), None) == Withdrawal("å")
    for key in (None, b"", b"\xff"):
        with pytest.raises(Rejected, match="key"):
            parser.article(key, None)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"article_id": None}, "article_id is missing"),
        ({"title": 5}, "title is not text"),
        ({"title": "\ud800"}, "title is not UTF-8"),
        ({"is_paywalled": "perhaps"}, "neither true nor false"),
        ({"published_at_ms": 10**13}, "too far in the future"),
        ({"expires_at_ms": 10**400}, "not between the years"),
        ({"body": "語" * 300_000}, "larger than 900000 bytes"),
    ],
)
def test_a_bad_article_is_rejected_with_its_reason(changes, reason):
    with pytest.raises(Rejected, match=reason):
        parser.article_from({"article_id": "a"} | changes)


def test_the_largest_article_fits_a_kafka_message():
    article = parser.article_from({"article_id": "a", "body": "x" * 899_900})
    assert len(msgspec.msgpack.encode(article)) < 1_000_000


def test_public_json_has_no_tag_and_no_nulls():
    assert json.loads(to_json(Article("a", is_paywalled=False))) == {"article_id": "a", "is_paywalled": False}


@pytest.mark.parametrize("written", [NOW_MS // 1000, str(NOW_MS // 1000), NOW_MS * 1000, NOW_MS * 10**6])
def test_another_unit_in_a_field_of_milliseconds_is_read_as_it_was_meant(written):
    article = parser.article_from({"article_id": "a", "published_at_ms": written, "expires_at_ms": written})
    rule = parser.rule_from("r", {"action": "block", "article_id": "a", "ends_at_ms": written})
    times = parser.pageview(view(timestamp_ms=written), NOW_MS).timestamp_ms, article.published_at_ms
    assert {ms // 1000 for ms in (*times, article.expires_at_ms, rule.ends_at_ms)} == {NOW_MS // 1000}


def test_a_dead_letter_keeps_the_first_bytes_exactly():
    raw = b"\xff\x00" * 50_000
    encoded = dead_letter(raw, "pageviews", 3, 17, "invalid JSON")
    letter = json.loads(encoded)
    assert base64.b64decode(letter["value_base64"]) == raw[:65_536]
    assert (letter["topic"], letter["partition"], letter["offset"]) == ("pageviews", 3, 17)
    assert (letter["reason"], letter["size_bytes"]) == ("invalid JSON", 100_000)
    assert len(encoded) < 1_000_000
    assert json.loads(dead_letter(b"{", "t", 0, 0, "r"))["value"] == "{"
    assert json.loads(dead_letter(None, "t", 0, 0, "r"))["value"] is None


ids = st.text(min_size=1, max_size=20).filter(
    lambda text: text not in NO_READER and not text.startswith(("[", *ADDRESS_STARTS))
)
texts = st.none() | ids
pageviews = st.builds(
    Pageview, ids, ids, st.integers(10**10, NOW_MS), texts, texts, st.none() | st.floats(0, 1), st.floats(0, 1e6), texts
)
articles = st.builds(Article, ids, *[texts] * 7, st.none() | st.booleans(), *[st.none() | st.integers(0, NOW_MS)] * 2)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
timelike = st.text("0123456789-:./, TZ+e%", max_size=25)
anything = scalars | timelike | st.lists(scalars, max_size=2) | st.dictionaries(ids, scalars, max_size=2)


@seeded
@given(pageviews)
def test_a_pageview_survives_its_json_on_the_short_and_the_long_way(pageview):
    assert parser.pageview(to_json(pageview), NOW_MS) == pageview
    assert parser.pageview_from(json.loads(to_json(pageview)), NOW_MS) == pageview


@seeded
@given(articles)
def test_an_article_survives_its_json(article):
    assert Parser().article(None, to_json(article)) == article


def outcome(parse, *arguments):
    try:
        return parse(*arguments)
    except Rejected as rejection:
        return json.loads(dead_letter(b"", "t", 0, 0, str(rejection)))["reason"]


@seeded
@given(st.dictionaries(st.sampled_from(Pageview.__struct_fields__), anything, max_size=2))
def test_any_values_give_a_reason_or_a_pageview_that_can_be_stored(changes):
    for result in (
        outcome(parser.pageview, view(**changes), NOW_MS),
        outcome(parser.pageview_from, VIEW | changes, NOW_MS),
    ):
        if isinstance(result, Pageview):
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(result), type=Pageview) == result
            assert parser.pageview(to_json(result), NOW_MS) == result
            assert 0 <= (result.fraction_read or 0) <= 1


@seeded
@given(st.dictionaries(st.sampled_from([*Article.__struct_fields__, "published_at"]), anything, max_size=2))
def test_any_values_give_a_reason_or_an_article_that_can_be_stored(changes):
    result = outcome(parser.article_from, {"article_id": "a"} | changes)
    assert isinstance(result, str) or parser.article(None, to_json(result)) == result


@seeded
@given(st.integers(0, len(view())), st.integers(0, 3), st.binary(max_size=4))
def test_damaged_bytes_are_rejected_or_mean_what_the_standard_library_reads(position, removed, inserted):
    raw = view()[:position] + inserted + view()[position + removed :]
    result = outcome(parser.pageview, raw, NOW_MS)
    assert isinstance(result, str) or result == parser.pageview_from(json.loads(raw), NOW_MS)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (
            {"device": "phone", "region": 21, "is_subscriber": "yes"},
            {"device": "phone", "region": "21", "is_subscriber": True},
        ),
        ({"referrer": "https://a.example/" + "x" * 900}, {"referrer": ("https://a.example/" + "x" * 900)[:256]}),
        ({"device": {"os": "x"}, "region": [1], "is_subscriber": "trial", "referrer": ""}, {}),
    ],
)
def test_a_side_field_never_costs_its_pageview(sent, expected):
    fields = {"user_id": "r", "article_id": "a", "timestamp_ms": 10**12}
    assert Parser().pageview(json.dumps(fields | sent).encode(), 10**12) == Pageview(**fields, **expected)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        *((tags, ("river", "otters")) for tags in ("river, otters", "river|otters|", "['river', 'otters']")),
        (["a, b", None, 7, "a, b"], ("a, b", "7")),
        ([*map(str, range(99))], tuple(map(str, range(32)))),
        *((nothing, None) for nothing in ([], "", "[]", [{"name": "x"}], {"a": 1})),
    ],
)
def test_tags_and_authors_are_lists_or_text(sent, expected):
    found = Parser().article_from({"article_id": "a", "tags": sent, "authors": sent})
    assert (found.tags, found.authors) == (expected, expected)
