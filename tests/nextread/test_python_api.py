import json
import pickle
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nextread
from messages.parsing.times import format_time
from replay.newsroom import generate
from tests import running
from tests.docs import install_own_feature

NEWSROOM = generate(days=1, readers=900)
START = format_time(NEWSROOM.pageviews[-800].timestamp_ms)
EFFORT = 0.3


def oracle():
    """It knows each reader's next article, and puts it second."""
    following, rows = {}, []
    for view in reversed(NEWSROOM.pageviews):
        items = ["no such article", following.get(view.user_id)]
        rows.append(
            {"user_id": view.user_id, "article_id": view.article_id, "timestamp_ms": view.timestamp_ms, "items": items}
        )
        following[view.user_id] = view.article_id
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    NEWSROOM.write(folder := tmp_path_factory.mktemp("log"))
    install_own_feature(folder)
    (folder / "oracle.jsonl").write_text("".join(json.dumps(row) + "\r\n" for row in oracle()), encoding="utf-8-sig")
    return folder


@pytest.fixture(scope="module")
def command(folder):
    """With the docs' own feature, from the settings file."""
    files = "--pageviews", "pageviews.parquet", "--articles", "articles.parquet", "--out", "lists.jsonl"
    options = "--from", START, "--compare", "oracle=oracle.jsonl", "--json"
    result = running.nextread("backtest", *files, *options, cwd=folder, env={"NEXTREAD_TRAINING__EFFORT": str(EFFORT)})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), [json.loads(line) for line in (folder / "lists.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def result(folder, command):
    """In a fresh process, as other tests have started TensorFlow with other threads, which round differently."""
    script = f"""
import pickle, pandas as pd, polars as pl, nextread, my_features
rows = pd.read_json("oracle.jsonl", lines=True, encoding="utf-8-sig", convert_dates=False)
result = nextread.backtest(
    pd.read_parquet("pageviews.parquet"),
    pl.read_parquet("articles.parquet"),
    start="{START}",
    compare=dict(oracle=rows, again="lists.jsonl", half=pl.from_pandas(rows[:400])),
    features=[my_features.Entries],
    settings=dict(training=dict(effort={EFFORT}, features=[])),
)
pickle.dump(result, open("result.pickle", "wb"))
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return pickle.loads((folder / "result.pickle").read_bytes())


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(inner) for name, inner in value.items() if inner is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value


def test_tables_give_the_commands_lists_and_figures(command, result):
    report, lists = command
    assert len(lists) >= 800 and lists[-1]["strategy"] == "fused"
    assert without_nulls(result.lists.to_pylist()) == without_nulls(lists)
    assert {name: result.figures[name] for name in report["strategies"]} == report["strategies"]


def test_own_lists_are_scored_on_the_same_questions(result):
    scores = {row["strategy"]: row for row in result.scores.to_pylist() if row["group"] == "all"}
    assert {row["questions"] for row in scores.values()} == {scores["fused"]["questions"]} != {0}
    assert (scores["oracle"]["recall"], scores["oracle"]["mrr"], scores["oracle"]["recall_margin"]) == (1, 0.5, 0)
    assert scores["again"]["recall"] == pytest.approx(scores["fused"]["recall"], abs=0.02)  # the rules move a few
    assert 0.3 < scores["half"]["recall"] < 0.7


def test_the_lead_is_over_the_best_other_row_with_a_paired_interval(result):
    lead, figures = result.leads["recall"], result.figures["fused"]["all"]
    assert (lead.over, lead.margin) == ("oracle", figures["recall_margin"])  # the oracle never varies
    assert lead.value == pytest.approx(figures["recall"] - 1)


class Nameless:
    def values(self, batch):
        return batch.candidates


class Age(Nameless):
    name = "age"


class WrongShape:
    name = "wrong"

    def values(self, batch):
        return [[1, 2, 3]]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"pageviews": 7}, "a table that Arrow can read"),
        ({"pageviews": pa.table({"visitor": ["a"]})}, "the pageview table has no column user_id"),
        ({"strategy": "best"}, "service.strategy"),
        ({"settings": {"training": {"efort": 1}}}, "efort"),
        ({"settings": {"training": {"features": ["nowhere.py:Mine"]}}}, "Cannot load the feature nowhere.py:Mine"),
        ({"features": [Nameless]}, "lower-case name"),
        ({"features": [Age]}, "already a feature named age"),
        ({"features": [WrongShape]}, "The feature wrong has failed to give values: ValueError"),
        ({"compare": {"fused": "lists.jsonl"}}, "another name"),
        ({"compare": {"mine": "nowhere.jsonl"}}, "Cannot read the lists of mine: no such file"),
        ({"compare": {"mine": pa.Table.from_pylist([oracle()[0] | {"items": "a"}])}}, "items is not a list"),
        ({"compare": {"mine": pa.Table.from_pylist([oracle()[0] | {"user_id": "?"}])}}, "No list of mine"),
    ],
)
def test_a_mistake_is_named(folder, options, complaint):
    log = {"pageviews": pq.read_table(folder / "pageviews.parquet")[:50], "articles": folder / "articles.parquet"}
    with pytest.raises(nextread.UserError, match=complaint):
        nextread.backtest(**log | options)


def test_importing_the_package_does_not_import_tensorflow():
    code = "import sys, nextread; nextread.backtest, nextread.Stored; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
