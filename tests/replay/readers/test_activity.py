import pyarrow as pa
import pytest

from messages.errors import UserError
from messages.events import Article, Conversion, Impression, Pageview
from messages.parsing.settings import InputSettings
from replay.log import open_log

T = 1_709_553_600_000
VIEWS = pa.table({"user_id": ["u", "u"], "article_id": ["a", "b"], "timestamp_ms": [T, T + 2]})
ARTICLES = pa.table({"article_id": ["b"], "published_at_ms": [T + 1], "category": [["x", "y"]], "portal_id": [["p"]]})


def events_of(settings=None, **activity):
    with open_log(VIEWS, ARTICLES, settings or InputSettings(), **activity) as log:
        return [event for chunk in log.events() for event in chunk], log.counts


def test_impressions_and_conversions_come_after_the_pageviews_of_their_time():
    shown = {
        "recommendation_id": [2, 1],
        "visitor": ["u"] * 2,
        "timestamp_ms": [T + 1, T],
        "article_ids": [[7], [8, 7]],
    }
    made = {"user_id": ["u", None], "timestamp_ms": [T + 2] * 2, "value": [9, 9]}
    settings = InputSettings(impression_columns={"user_id": "visitor"})
    events, counts = events_of(settings, impressions=pa.table(shown), conversions=pa.table(made))
    assert events == [
        Pageview("u", "a", T),
        Impression("1", "u", T, article_ids=("8", "7")),
        Article("b", category=("x", "y"), portal_id=("p",), published_at_ms=T + 1),
        Impression("2", "u", T + 1, article_ids=("7",)),
        Pageview("u", "b", T + 2),
        Conversion("u", T + 2, value=9),
    ]
    assert list(counts.conversions.skipped) == ["user_id is missing"]


@pytest.mark.parametrize("cell", ['[""01"", ""b c""]', "['01', 'b c']", "['01' 'b c']", "[01,'b c']"])
def test_lists_in_csv_as_json_python_and_numpy_write_them(tmp_path, cell):
    (path := tmp_path / "shown.csv").write_text(f'recommendation_id,user_id,timestamp,article_ids\nr,u,{T},"{cell}"\n')
    assert events_of(impressions=[str(path)])[0][1].article_ids == ("01", "b c")


@pytest.mark.parametrize(("cell", "cause"), [("a b", "is not a list"), ("[1 2 ... 9]", "was cut short")])
def test_an_unclear_list_is_refused_with_its_cause(tmp_path, cell, cause):
    (path := tmp_path / "shown.csv").write_text(f"recommendation_id,user_id,timestamp,article_ids\nr,u,{T},{cell}\n")
    with pytest.raises(UserError, match=f"article_ids {cause}"):
        events_of(impressions=[str(path)])
