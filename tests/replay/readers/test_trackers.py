"""A tracker's events, nested fields, and articles that are known by their URL."""

import json
from itertools import chain

import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from messages.errors import UserError
from messages.events import Article, Pageview
from messages.page_events import Skip
from messages.parsing.parser import to_json
from messages.parsing.paths import value_at
from messages.parsing.settings import InputSettings
from messages.parsing.values import or_else
from replay.log import open_log
from replay.readers.batch import python_values
from replay.readers.nested import column_at, column_or_else
from replay.readers.pageviews import SCHEMA
from replay.sorting.pings import with_reading_times
from tests.logs import by_reason, read, save
from tests.trackers import ARTICLES, MS, SITE, VIEWS, ga4, lines, segment, snowplow, snowplow_lines

seeded = settings(derandomize=True, deadline=None, database=None)


def as_table(rows):
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}


def as_csv(rows):
    """Nested values as JSON text, under names in capitals, as Snowflake writes them."""
    columns = {
        name.upper(): [json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in column]
        for name, column in as_table(rows).items()
    }
    pyarrow.csv.write_csv(pa.table(columns), text := pa.BufferOutputStream())
    return text.getvalue().to_pybytes()


@pytest.fixture
def articles(tmp_path):
    return [save(tmp_path / "articles.jsonl", b"\n".join(map(to_json, ARTICLES)))]


def pageviews_in(events):
    return [event for event in events if isinstance(event, Pageview)]


@pytest.mark.parametrize("form", [lines, json.dumps, as_table, as_csv, lambda rows: lines(rows[::-1] + rows)])
@pytest.mark.parametrize(
    ("tracker", "rows", "engaged_s"), [("snowplow", snowplow(), 30), ("ga4", ga4(), 30), ("segment", segment(), None)]
)
def test_a_preset_finds_the_pageviews_and_their_reading_time(tmp_path, articles, form, tracker, rows, engaged_s):
    events, _ = read([save(tmp_path / "events", form(rows))], articles, tracker=tracker, timezone="Asia/Tokyo")
    assert pageviews_in(events) == [replace(VIEWS[0], engaged_s=engaged_s), *VIEWS[1:]]


def test_snowplows_own_files_have_no_header_and_no_quoting(tmp_path, articles):
    files = [save(tmp_path / "part-0", "\n".join(snowplow_lines()))]
    events, counts = read(files, articles, tracker="snowplow")
    assert pageviews_in(events) == [replace(VIEWS[0], engaged_s=30), *VIEWS[1:]]
    assert by_reason(counts.pageviews.skipped) == {
        Skip.OTHER_EVENT: 1,
        Skip.PING: 4,
        Skip.NO_ARTICLE: 1,
        Skip.UNKNOWN_URL: 1,
    }
    with pytest.raises(UserError, match="--tracker snowplow"):
        read(files)


def test_a_file_without_a_pageview_need_not_have_their_columns(tmp_path):
    logins = save(tmp_path / "1.jsonl", lines([{"type": "identify", "userId": "r2"}]))
    assert read([logins], tracker="segment")[0] == []
    with pytest.raises(UserError, match="no file has a column article_id"):
        read([logins, save(tmp_path / "2.jsonl", lines([{"type": "page", "userId": "r2"}]))], tracker="segment")


OWN = [
    {"kind": kind, "user": {"id": "r1"}, "page": [{"url": f"{SITE}/otters/"}], "at": MS + ms, "site": site, "ms": 2500}
    for kind, ms, site in [("read", 0, "north"), ("beat", 5, "north"), ("read", 6, "test"), ("share", 7, "north")]
]
PATHS = {"user_id": "login|user.id", "article_id": "page[0].url", "timestamp": "at"}


@pytest.mark.parametrize("form", [lines, as_table, as_csv])
def test_any_tracker_by_paths_and_filters(tmp_path, articles, form):
    files, only = [save(tmp_path / "events", form(OWN))], {"kind": "read|open", "site": "north"}
    assert pageviews_in(read(files, articles, pageview_columns=PATHS, only=only)[0]) == [Pageview("r1", "otters", MS)]
    events, _ = read(files, articles, pageview_columns=PATHS, only=only, pings={"kind": "beat"})
    assert pageviews_in(events) == [Pageview("r1", "otters", MS, engaged_s=0.005)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"Its columns are kind, user\.id, page.*Try --pageview-column user_id=user\.id"),
        ({"pageview_columns": PATHS | {"portal_id": "user.site"}}, r"no pageview file has the column user\.site"),
        ({"pageview_columns": PATHS, "only": {"knd": "read"}}, "has the column knd for the filter"),
        ({"pageview_columns": PATHS, "only": {"kind": "view"}}, "no row has kind=view.*kind=read"),
        ({"pageview_columns": {"user_id": "a." * 17}}, "more than 16 steps"),
    ],
)
def test_a_wrong_path_or_filter_is_named(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        read([save(tmp_path / "p.jsonl", lines(OWN))], **options)


def test_other_events_never_pass_for_pageviews_unasked(tmp_path):
    rows = f"user_id,article_id,timestamp,event\nr,a,{MS},page_view\nr,a,{MS + 1},page_ping\n"
    assert read([save(tmp_path / "p.csv", rows)])[0] == [Pageview("r", "a", MS)]
    with pytest.raises(UserError, match=r"such as share: .*--only 'event=page_view'"):
        read([save(tmp_path / "p.csv", f"{rows}r,a,{MS + 2},share\n")])


def test_pings_reach_their_pageview_across_tables():
    def table(seconds, is_ping, engaged_s=None):
        row = {"user_id": "r", "article_id": "a", "timestamp": MS + seconds * 1000, "engaged_s": engaged_s}
        return pa.Table.from_pylist([row], SCHEMA).append_column("is_ping", [[is_ping]])

    timeline = [table(0, False), table(30, True), table(60, True), table(100, False), table(101, True, 4)]
    timeline += [table(101, True, 3), table(101, True, 4), table(3701, True, 9), table(9000, False)]
    assert pa.concat_tables(with_reading_times(timeline))["engaged_s"].to_pylist() == [60, 7, None]


keys = st.sampled_from(["a", "b"])
numbers = st.none() | st.integers(0, 9)
typed = st.fixed_dictionaries({"string_value": st.none() | keys, "int_value": numbers})
entries = st.none() | st.lists(st.fixed_dictionaries({"key": keys, "value": typed}), max_size=3)
records = st.none() | st.fixed_dictionaries({"a": numbers, "b": entries, "c": st.lists(numbers, max_size=2)})


@seeded
@given(st.lists(records, min_size=2, max_size=5), st.sampled_from(["a", "b.a", "b.b", "b.0.key", "c.1", "d", "a.b"]))
def test_a_path_gives_the_same_in_a_column_as_in_each_message(rows, path):
    steps = tuple(path.split("."))
    found = python_values(column_at(pa.array(rows)[1:], steps))
    assert list(map(str, found)) == [str(value_at(row, steps)) for row in rows[1:]]


@seeded
@given(st.lists(st.tuples(*[st.sampled_from([None, "", "a", "b", "null", SITE, f"{SITE}/a"])] * 2)))
def test_a_fallback_gives_the_same_in_a_column_as_in_each_message(pairs):
    columns = (pa.array([pair[side] for pair in pairs], pa.string()) for side in (0, 1))
    assert column_or_else(*columns).to_pylist() == [or_else(*pair) for pair in pairs]


def test_a_path_through_a_map_and_through_a_list_of_objects(tmp_path):
    meta = pa.array([[("headline", "Otters")]], pa.map_(pa.string(), pa.string()))
    columns = {"article_id": ["a"], "meta": meta, "by": [[{"name": "Desk"}, {"name": "Agency"}]]}
    mapping = {"title": "meta.headline", "authors": "by.name"}
    events, _ = read(articles=[save(tmp_path / "a.parquet", columns)], article_columns=mapping)
    assert events == [Article("a", "Otters", authors=("Desk", "Agency"))]


@seeded
@given(
    st.sampled_from(["https://news.example", "http://www.NEWS.example", "news.example", ""]),
    st.from_regex(r"/[a-z0-9-]{1,8}(\.html)?", fullmatch=True),
    st.sampled_from(["", "/"]),
    st.sampled_from(["", "?utm_campaign=a%20b", "?gclid=1&_gl=2", "?ref=home"]),
    st.sampled_from(["", "#comments"]),
)
def test_every_spelling_of_a_url_finds_its_article(site, path, slash, query, fragment):
    known = pa.table({"article_id": ["it", "other"], "url": [SITE + path, f"{SITE}{path}-2"]})
    views = pa.table({"user_id": ["r"], "url": [site + path + slash + query + fragment], "timestamp": [MS]})
    assert pageviews_in(read(views, known)[0]) == [Pageview("r", "it", MS)]


def test_ids_that_are_addresses_stay_exact_and_sites_stay_apart():
    ids = [f"{SITE}/a", f"{SITE}/a/", "https://south.example/a", f"{SITE}/?p=1"]
    named = [*ids, "https://south.example/a?utm_term=x", f"{SITE}/?p=2", "/a"]
    views = pa.table({"user_id": ["r"] * 7, "article_id": named, "timestamp": range(MS, MS + 7)})
    events, _ = read(views, pa.table({"article_id": ids}))
    assert [view.article_id for view in pageviews_in(events)] == [*ids, ids[2], *named[-2:]]


def test_urls_of_another_site_are_an_error(tmp_path, articles):
    with pytest.raises(UserError, match=r"no article has its URL.*other\.example"):
        read([save(tmp_path / "p.csv", f"user_id,url,timestamp\nr,https://other.example/otters,{MS}")], articles)


def test_without_articles_each_page_is_one_from_its_first_pageview_on_each_portal():
    urls = [f"{SITE}/a/?utm_source=x#top", f"{SITE}/a", SITE, "http://www.news.example/a"]
    portals = ["north", "north", "north", "south"]
    views = pa.table({"user_id": ["r"] * 4, "url": urls, "portal_id": portals, "timestamp": range(MS, MS + 4)})
    with open_log(views, (), InputSettings()) as log:
        events, published = ([*chain(*chunks)] for chunks in (log.events_to_learn_from(), log.events()))
    page = f"{SITE}/a/"
    assert events == [
        Article(page, url=page, portal_id="north"),
        *(Pageview("r", page, ms, portal_id="north") for ms in (MS, MS + 1)),
        Article(page, url=page, portal_id=("north", "south")),
        Pageview("r", page, MS + 3, portal_id="south"),
    ]
    assert published == pageviews_in(events)


def test_words_for_no_id(tmp_path):
    readers = ["undefined", "(not set)", "-", "NULL", "Anonymous", -1, "00000000-0000-0000-0000-000000000000", "0"]
    rows = [{"user_id": name, "article_id": "anonymous", "timestamp": MS, "portal_id": "(not set)"} for name in readers]
    events, counts = read([save(tmp_path / "p.jsonl", lines([*rows, rows[-1] | {"article_id": "undefined"}]))])
    assert events == [Pageview("0", "anonymous", MS)]
    assert by_reason(counts.pageviews.skipped) == {Skip.NO_READER: 7, Skip.NO_ARTICLE: 1}


def test_unused_fields_come_with_a_mapping(tmp_path):
    row = {"article_id": "a", "pubDate": "Thu, 14 Mar 2024 04:13:00 GMT", "link": f"{SITE}/a", "seo": {"score": 1}}
    files = [save(tmp_path / "a.jsonl", lines([row]))]
    counts = read(articles=files)[1].articles
    assert counts.unused_columns == ["pubDate", "link", "seo.score"]
    assert counts.suggested_columns == {"url": "link", "published_at": "pubDate"}
    events, _ = read(articles=files, article_columns=counts.suggested_columns)
    assert events == [Article("a", url=f"{SITE}/a", published_at_ms=MS)]


def test_rows_without_the_mapped_field_fall_back_on_the_usual_one(tmp_path):
    rows = [{"user_id": "usual", "article_id": "a", "timestamp": MS + n} | {"cookie": "own"} for n in range(200)]
    for row in rows[::2]:
        del row["cookie"]
    events, _ = read([save(tmp_path / "p.jsonl", lines(rows))], pageview_columns={"user_id": "cookie"})
    assert [view.user_id for view in events] == ["usual", "own"] * 100


def test_a_folder_for_each_kind_of_event(tmp_path):
    for kind, time_ms in (("page_view", MS), ("page_ping", MS + 10_000)):
        save(tmp_path / f"event={kind}/part-0", f"domain_userid,page_url,collector_tstamp\nc1,/otters,{time_ms}")
    save(tmp_path / "event=page_view/README", "About")
    assert read([str(tmp_path)], tracker="snowplow")[0] == [Pageview("c1", "/otters", MS, engaged_s=10)]
