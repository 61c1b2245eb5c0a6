"""`simulate`, `backtest` and `train` on one small log, run where a `training` folder could shadow ours."""

import json

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser

from messages.events import ModelLive
from ranking.engine import Engine
from ranking.state.histories import RecentReaders
from replay.newsroom import generate
from serving.models.grpc_scorer import GrpcScorer
from serving.models.local_scorer import LocalScorer
from serving.models.switch import Services
from serving.models.versions import ModelFolder
from serving.recommender import Recommender
from serving.vectors.embedder import Embedder, TextStore
from serving.vectors.memory_index import MemoryIndex
from serving.waiting import Lockstep
from tests.running import nextread
from tests.serving.tf_serving_double import TfServingDouble

NEWSROOM = generate(5, days=0.9, readers=800)
FROM_MS = NEWSROOM.pageviews[2500].timestamp_ms
LOG = "--pageviews", "pageviews.parquet", "--articles", "articles.parquet", "--json"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    NEWSROOM.write(folder)
    (folder / "training").mkdir()
    (folder / "training/__init__.py").write_text("raise RuntimeError('shadowed')")
    return folder


def report_of(folder, *arguments):
    result = nextread(*arguments, *LOG, cwd=folder, env={"NEXTREAD_TRAINING__EFFORT": "0.5"})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_simulate_with_two_workers_agrees_with_the_backtest(folder):
    simulated = report_of(
        folder, "simulate", "--from", FROM_MS, "--out", "lists.jsonl", "--workers", 2, "--report", "r.html"
    )
    backtested = report_of(folder, "backtest", "--from", FROM_MS)
    lists = [json.loads(line) for line in (folder / "lists.jsonl").read_text().splitlines()]
    expected = [(view.user_id, view.timestamp_ms) for view in NEWSROOM.pageviews if view.timestamp_ms >= FROM_MS]
    assert sorted((message["user_id"], message["timestamp_ms"]) for message in lists) == sorted(expected)
    assert {(message["strategy"], len(message["items"])) for message in lists} == {("fused", 10)}
    assert (simulated["questions"], simulated["model_version"]) == (
        backtested["questions"],
        backtested["model_version"],
    )
    assert simulated["recall@10"] == pytest.approx(backtested["recall@10"], abs=0.015)
    page = LexborHTMLParser((folder / "r.html").read_text())
    assert f"{simulated['recall@10']:.1%} ±" in " ".join(page.css_first("#strategies .own").text().split())
    assert len(page.css("#samples article")) == 3 and len(page.css("svg.plot")) == 6


def test_a_trained_model_gives_the_same_lists_in_process_and_over_grpc(folder):
    version = report_of(folder, "train", "--model-dir", "models")["model_version"]
    models, events = ModelFolder(folder / "models"), NEWSROOM.events()[:1500]

    def lists(scorer):
        index, readers = MemoryIndex(), RecentReaders()
        embedder = Embedder(index, scorer, models.manifest(version).text, TextStore())
        embedder.note(events)
        embedder.add_version(models.manifest(version))
        embedder.finish()
        recommender = Recommender(Engine(), Services(models, scorer, index, Lockstep()), "fused")
        batches = recommender.batches([ModelLive(version), *events])
        return [message for batch in batches for message in recommender.lists(recommender.score(batch, readers.find))]

    with TfServingDouble(models.path) as server:
        remote = lists(GrpcScorer(server.address))
    local = lists(LocalScorer(models.path))
    assert {message.model_version for message in local} == {version}
    ids, scores = (
        [[[getattr(item, name) for item in m.items] for m in found] for found in (local, remote)]
        for name in ("article_id", "score")
    )
    assert ids[0] == ids[1]
    np.testing.assert_allclose(*scores, atol=0.002)
    assert len({item.reason for message in local for item in message.items}) > 2
