"""The same log, saved in many ways, gives the same events; where it cannot, the cause is named."""

import gzip
import json
from datetime import datetime
from decimal import Decimal
from functools import partial
from operator import methodcaller

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from messages.errors import UserError
from messages.events import Article, Pageview
from messages.page_events import Skip
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from replay.counts import REPEATED_ROW
from replay.readers.plain_columns import plain_times
from tests.logs import by_reason, read, save

MS = 1_709_546_400_000  # 2024-03-04T10:00:00Z
HEADER = "user_id,article_id,timestamp,fraction_read\n"
ROWS = [
    "0,042,2024-03-04T10:00:00Z,0.5\n",
    "9007199254740993,42,2024-03-04T10:00:01Z,\n",
    "ö,42,2024-03-04T10:00:02Z,1\n",
]
CLEAN = HEADER + "".join(ROWS)
EXPECTED = [
    Pageview("0", "042", MS, fraction_read=0.5),
    Pageview("9007199254740993", "42", MS + 1000),
    Pageview("ö", "42", MS + 2000, fraction_read=1),
]
JSON_LINES = (
    '{"user_id": 0, "article_id": "042", "timestamp": "2024-03-04T10:00:00Z", "fraction_read": 0.5}\n\n'
    '{"user_id": 9007199254740993, "article_id": 42, "timestamp_ms": 1709546401000}\n'
    '{"userId": "ö", "article_id": "42", "timestamp": 1709546402, "fraction_read": 1, "more": {}}'
)


VARIANTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "headers.csv": " User ID,ARTICLE_ID , TimeStamp,Fraction Read\n" + "".join(ROWS),
    "empty-rows.csv": HEADER + "\n,,,\n  \n".join(ROWS),
    "title.csv": "Pageviews of March,,,\nExport; all portals\n\n" + CLEAN,
    "shuffled.csv": HEADER + "".join(reversed(ROWS)),
    "repeated.csv": CLEAN + CLEAN,
    "padded.csv": CLEAN.replace(",", ", "),
    "percent.csv": CLEAN.replace("0.5", "50%"),
    "nulls.csv": CLEAN.replace("Z,\n", "Z,NULL\n"),
    "no-suffix": CLEAN.rstrip(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "lines.jsonl": "\ufeff" + JSON_LINES,
    "lines.json.gz": gzip.compress(JSON_LINES.encode()),
    "typed.parquet": {
        "user_id": pa.array(["0", "9007199254740993", "ö"]).dictionary_encode(),
        "article_id": pa.array([b"042", b"42", b"42"]),
        "timestamp": pa.array([MS * 10**6 + step * 10**9 for step in range(3)], pa.timestamp("ns", "Asia/Tokyo")),
        "fraction_read": [0.5, float("nan"), 1],
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_same_events(tmp_path, name):
    events, counts = read([save(tmp_path / name, VARIANTS[name])])
    assert events == EXPECTED
    assert counts.pageviews.ignored_values == {}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_a_setting(tmp_path, encoding):
    assert read([save(tmp_path / "p.csv", CLEAN.encode(encoding))], encoding=encoding)[0] == EXPECTED


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([0, None, 9007199254740993]), ["0", "9007199254740993"]),
        (pa.array([0, None, 2**64 - 1], pa.uint64()), ["0", "18446744073709551615"]),
        (pa.array([0.0, float("nan"), 42.0]), ["0", "42"]),
        (pa.array([Decimal(0), None, Decimal(42)]), ["0", "42"]),
        (pa.array(["0", "", "042"]), ["0", "042"]),
    ],
)
def test_an_id_column_with_gaps(tmp_path, column, expected):
    file = save(tmp_path / "p.parquet", {"user_id": [1, 1, 1], "article_id": column, "timestamp": [MS] * 3})
    events, counts = read([file])
    assert [event.article_id for event in events] == expected
    assert by_reason(counts.pageviews.skipped) == {Skip.NO_ARTICLE: 1}


def test_integer_ids_that_pandas_wrote_as_floats(tmp_path):
    events, _ = read([save(tmp_path / "p.csv", f"user_id,article_id,timestamp\n1.0,10.0,{MS}\n2.0,,{MS}\n")])
    assert events == [Pageview("1", "10", MS)]


def test_thousands_are_read_where_they_cannot_be_decimals(tmp_path):
    spellings = ["1,300.5", "1.300,5", "1 300,5"]
    rows = "".join(f"u;{number};{MS};{seconds}\n" for number, seconds in enumerate(spellings))
    events, _ = read([save(tmp_path / "p.csv", "user_id;article_id;timestamp;engaged_s\n" + rows)])
    assert [event.engaged_s for event in events] == [1300.5] * 3


def test_each_bad_row_is_counted_and_costs_no_other(tmp_path):
    bad = f"u,a,never,\n,a,{MS},\nu,a,2999-01-01,\nu,a\n{'x' * 300},a,{MS},\nu,,{MS},\nu,b,{MS + 5000},much\n"
    events, counts = read([save(tmp_path / "p.csv", CLEAN + bad)])
    assert events == [*EXPECTED, Pageview("u", "b", MS + 5000)]
    assert by_reason(counts.pageviews.skipped) == {
        "timestamp is not a time in a known form: set --time-format": 1,
        "user_id is missing": 1,
        "timestamp is more than five minutes in the future": 1,
        "the row has fewer fields than the header": 1,
        "user_id is longer than 256 characters": 1,
        Skip.NO_ARTICLE: 1,
    }
    assert by_reason(counts.pageviews.ignored_values) == {"fraction_read is not a number": 1}
    assert counts.pageviews.skipped[Skip.NO_ARTICLE].examples == [
        f"p.csv: user_id=u, article_id=, timestamp={MS}, fraction_read="
    ]
    assert (counts.readers, counts.articles_read, counts.first_pageview_ms) == (4, 3, MS)


def test_a_time_beyond_any_calendar_or_a_bad_byte_costs_one_row(tmp_path):
    columns = {
        "user_id": pa.array([b"1", b"2", b"\xff"]).view(pa.string()),
        "article_id": [1, 1, 1],
        "timestamp": pa.array([MS, 2**62, MS], pa.timestamp("ms")),
    }
    assert read([save(tmp_path / "p.parquet", columns)])[0] == [Pageview("1", "1", MS)]


def test_an_article_outlives_a_dispensable_value_but_not_its_dates(tmp_path):
    rows = [
        {"article_id": 1, "title": "kept", "category": {"a": 1}, "body": "x" * 1_000_000},
        {"article_id": 2, "expires_at": "soon"},
    ]
    events, counts = read(articles=[save(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows)) + "\n{")])
    assert events == [Article("1", title="kept")]
    assert (len(counts.articles.ignored_values), len(counts.articles.skipped)) == (2, 2)


STOPS = [
    ("p.csv", CLEAN.replace("user_id", "visitor"), r"no column user_id\. Its columns are visitor, article_id"),
    ("p.csv", CLEAN.replace("fraction_read", "user_id"), "more than one column named user_id"),
    ("p.csv", HEADER + "u,a,01/02/2024 10:00,\n", "ambiguous day and month.*01/02/2024"),
    ("p.csv", HEADER + "u,a,45365.5,\n", "too small for an epoch time"),
    ("p.csv", CLEAN.replace("0.5", '"0.5'), "quote is left open"),
    ("p.csv", CLEAN.encode("utf-16"), "--encoding"),
    ("p.csv", CLEAN.encode("cp1252"), r"not utf-8 text near .*xf6.*--encoding"),
    ("p.csv", "", "is empty"),
    ("p.csv.gz", gzip.compress(CLEAN.encode())[:40], "cannot read"),
    ("p.parquet", b"PAR1 cut short", "cannot read"),
    ("p.parquet", {"user_id": [2.0**53], "article_id": [1], "timestamp": [MS]}, "too large to be exact"),
    ("p.jsonl", '{"visitor": 1}', "no column user_id"),
]


@pytest.mark.parametrize(("name", "contents", "cause"), STOPS, ids=[cause for *_, cause in STOPS])
def test_one_line_names_the_cause(tmp_path, name, contents, cause):
    with pytest.raises(UserError, match=cause) as error:
        read([save(tmp_path / name, contents)])
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("column", ["body", "unused"])
@pytest.mark.parametrize("later", ["plain", '"quoted, properly"'])
def test_an_open_quote_in_a_last_column_of_prose_is_named_and_a_closed_one_is_read(tmp_path, column, later):
    rows = f'An export\narticle_id,title,{column}\n1,"Sloppy" but whole,x\n2,Quay,"Closed\n3,like,a row\nuntil May"\n'
    rows += f"4,Otters,{later}\n"
    assert [event.article_id for event in read(articles=[save(tmp_path / "a.csv", rows)])[0]] == ["1", "2", "4"]
    with pytest.raises(UserError, match="quote is left open in the row on line 4"):
        read(articles=[save(tmp_path / "a.csv", rows.replace('May"', "May"))])


def test_a_missing_file_and_a_mapping_that_matches_nothing(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        read([str(tmp_path / "*.csv")])
    with pytest.raises(UserError, match="has the column site for portal_id"):
        read([save(tmp_path / "p.csv", CLEAN)], pageview_columns={"portal_id": "site"})


def test_folders_and_globs(tmp_path):
    for number, name in enumerate(["day=1/part-2.csv", "day=1/part-10.csv", "day=2/part-1.csv"]):
        save(tmp_path / name, f"{HEADER}u,{number},{MS},\n")
    left_out = [save(tmp_path / "README.md", "About"), save(tmp_path / "_temporary/part.csv", CLEAN)]
    events, counts = read([str(tmp_path)])
    assert [event.article_id for event in events] == ["0", "1", "2"]
    assert counts.pageviews.ignored_files == left_out
    assert read([f"{tmp_path}/day*/*.csv", f"{tmp_path}/day=2"])[0] == events


def test_the_german_export_needs_no_mapping(tmp_path):
    local = datetime(2024, 3, 4, 11)
    pageviews = {
        "page_view_id": ["same"] * 4,
        "user_id": ["u", "u", "u", "v"],
        "article_drive_id": ["a", None, "a", "a"],
        "page_view_start_local": [local] * 4,
        "portal_id": [2] * 4,
        "publisher_id": [1] * 4,
        "fraction_article_read": [0.75, None, 0.25, 1.25],
        "time_engaged_in_s": [None, 3, 20, 5],
    }
    body = "Wortungetüm " * 31_000
    articles = {
        "article_drive_id": ["a"],
        "article_header": ["Titel"],
        "article_teaser": ["Vorspann"],
        "article_full_text": [body],
        "published_at_local": [local],
        "modified_at_local": [datetime(2024, 3, 5)],
        "publisher_id": [1],
        "is_plus_article": [1],
        "topic": ["Sport"],
    }
    files = [save(tmp_path / "p.parquet", pageviews)], [save(tmp_path / "a.parquet", articles)]
    events, counts = read(*files, timezone="Europe/Berlin")
    assert events == [
        Article("a", "Titel", "Vorspann", body, None, "Sport", "1", None, True, MS),
        Pageview("u", "a", MS, "1", "2", 0.75, 20),
        Pageview("v", "a", MS, "1", "2", 1, 5),
    ]
    assert by_reason(counts.pageviews.skipped) == {Skip.NO_ARTICLE: 1, REPEATED_ROW: 1}
    assert counts.pageviews.unused_columns == ["page_view_id"]


def test_histories_in_parallel_lists_beside_plain_rows(tmp_path):
    times = [datetime(2024, 3, 4, 10, 0, second) for second in range(3)]
    history = {"user_id": [1, 2], "ids": [[7, 8], []], "times": [times[:2], []], "percentage": [[50.0, None], []]}
    files = [save(tmp_path / "history.parquet", history), save(tmp_path / "p.csv", HEADER + ROWS[2])]
    events, _ = read(files, pageview_columns={"article_id": "ids", "timestamp": "times", "fraction_read": "percentage"})
    assert events == [Pageview("1", "7", MS, fraction_read=0.5), Pageview("1", "8", MS + 1000), EXPECTED[2]]


@pytest.mark.parametrize(
    ("day", "utc_hours"), [("2023-03-26", [0.5, 1.5, 1.5, 1.5]), ("2023-10-29", [-0.5, 0.5, 0.5, 2.5])]
)
def test_the_night_the_clocks_change_loses_no_event(tmp_path, day, utc_hours):
    rows = "".join(f"u,{number},{day} 0{hour}:30,\n" for number, hour in enumerate([1, 2, 2, 3]))
    events, _ = read([save(tmp_path / "p.csv", HEADER + rows)], timezone="Europe/Berlin")
    midnight_ms = datetime.fromisoformat(f"{day}T00:00Z").timestamp() * 1000
    assert [(event.timestamp_ms - midnight_ms) / 3_600_000 for event in events] == utc_hours


PATTERNS = ["%FT%T+05:30", "%F %T.%f UTC", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%a, %d %b %Y %T GMT"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=20),
    st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe"]),
    st.sampled_from([lambda moment: moment, str, *map(partial(methodcaller, "strftime"), PATTERNS)]),
)
def test_whole_columns_of_times_follow_the_rule_for_one(moments, zone, spell):
    rule, values = TimeReader(InputSettings(timezone=zone)), list(map(spell, moments))
    assert plain_times(pa.array(values), "t", rule).to_pylist() == [rule.to_ms(value, "t") for value in values]


@pytest.mark.parametrize("pattern", ["%d%m%Y%H%M", "%d.%m.%y %H.%MZ", "%d/%b/%Y:%H:%M %z", "%d %m %Y %H:%M %Z"])
@pytest.mark.parametrize("last_day", ["28", "30"])
def test_a_column_in_an_explicit_format_has_no_30_february(tmp_path, pattern, last_day):
    moment = datetime.fromisoformat("2023-02-28T10:00Z")
    local = moment.replace(hour=11) if pattern[-1] == "M" else moment
    rows = f"u,a,{local:{pattern}},\nu,b,{local:{pattern.replace('%d', last_day)}},\n"
    events, _ = read([save(tmp_path / "p.csv", HEADER + rows)], time_format=pattern, timezone="Europe/Berlin")
    assert [event.timestamp_ms for event in events] == [1_677_578_400_000] * (2 if last_day == "28" else 1)


@pytest.mark.parametrize("name", ["p.jsonl", "p.NDJSON"])
def test_a_bad_first_line_of_json_lines_costs_no_other(tmp_path, name):
    assert read([save(tmp_path / name, f"cut short}}\n{JSON_LINES}")])[0] == EXPECTED
