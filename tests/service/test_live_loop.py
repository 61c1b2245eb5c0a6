"""One service, with MARS behind gRPC, driven by plain Kafka clients. NEXTREAD_TEST_OUTAGE_S=60 makes outages long."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from confluent_kafka import Producer

from messages.events import stable_key
from nextread.local.ports import free_port
from replay.newsroom import generate
from replay.publisher import Publisher
from serving.models.versions import ModelFolder
from serving.vectors.milvus_index import MilvusIndex
from tests.running import Running, eventually, is_alive, messages_of, nextread
from tests.site import listed, paused

OUTAGE_S = float(os.environ.get("NEXTREAD_TEST_OUTAGE_S", "6"))
NEWSROOM = generate(3, days=1, readers=900)
END_MS = NEWSROOM.pageviews[-1].timestamp_ms
SECONDS = count(1)


class Site:
    """Writes JSON with no key, as the simplest producer would."""

    def __init__(self, service, tf_serving, models):
        self.service, self.tf_serving, self.models = service, tf_serving, models
        self.index = MilvusIndex(service.milvus(), service.kafka.group)
        self._producer = Producer({"bootstrap.servers": service.kafka.servers, "log_level": 0})

    def send(self, topic, *values, key=None):
        for value in values:
            self._producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, key)
        assert self._producer.flush(30) == 0

    def read(self, user_id, *article_ids):
        """Returns the list for the last of these pageviews."""
        for article_id in article_ids:
            view = {"user_id": user_id, "article_id": article_id, "timestamp_ms": END_MS + 1000 * next(SECONDS)}
            self.send("pageviews", view)
        return eventually(lambda: [m for m in self.service.lists() if view.items() <= m.items()], "a list")[0]

    def vectors(self, article_id):
        return self.index.fetch(self.service.settle().model_version, [stable_key(article_id)]).vectors

    def status(self, *options):
        return json.loads(nextread("status", "--data-dir", self.service.folder, "--json", *options).stdout)

    def wait_for_model(self, version):
        eventually(lambda: self.service.summary().model_version == version, f"version {version}")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    models, port = tmp_path_factory.mktemp("models"), free_port()
    double = Path(__file__).parents[1] / "serving/tf_serving_double.py"
    options = "--strategy", "mars", "--tf-serving", f"127.0.0.1:{port}", "--model-dir", models
    options += "--lists-from", END_MS + 1
    settings = {"NEXTREAD_TRAINING__FIRST_AFTER_PAGEVIEWS": str(len(NEWSROOM.pageviews) // 2 - 1)}
    with subprocess.Popen([sys.executable, double, models, str(port)]) as tf_serving:
        try:
            with Running(tmp_path_factory.mktemp("service") / "data", *options, env=settings) as service:
                eventually(lambda: service.settle().trainer_lag is not None, "the trainer to report")
                publisher = Publisher(service.kafka)
                publisher.send(NEWSROOM.events())
                publisher.flush()
                site = Site(service, tf_serving, models)
                site.behind, site.caught_up = site.status(), site.status("--wait")
                yield site
                children = psutil.Process(service.process.pid).children(recursive=True)
                assert service.stop(signal.SIGINT) == 0
                assert not any(map(is_alive, children))
        finally:
            tf_serving.kill()


def test_status_shows_how_far_behind_the_trainer_is_and_waits_for_it(site):
    assert site.behind["trainer_lag"] > 0
    assert [site.caught_up[name] for name in ("trainer_lag", "lag", "model_version", "problems")] == [0, 0, 2, []]


def test_a_warm_up_sends_no_lists_and_a_plain_client_gets_one(site):
    first, second = (article.article_id for article in NEWSROOM.articles[-2:])
    message = site.read("042", first, second)
    assert (message["strategy"], message["model_version"], len(set(listed(message)))) == ("mars", 2, 10)
    assert not {first, second} & set(listed(message))
    assert min(message["timestamp_ms"] for message in site.service.lists()) > END_MS


def test_bad_messages_are_dead_letters_and_cost_no_neighbour_its_list(site):
    good = {"user_id": "neighbour", "article_id": "not here yet", "timestamp_ms": END_MS + 1}
    bad = [b"{not json", b"\xff\xfe", b"", b"[" * 5000, good | {"user_id": ["x"]}, good | {"user_id": "x" * 10_000}]
    site.send("pageviews", *bad, good | {"timestamp_ms": 10**14}, good | {"article_id": None}, None, good)
    site.send("articles", {"title": "no id"}, key="x")
    site.service.settle()
    letters = eventually(
        lambda: len(found := messages_of(site.service.kafka, "dead-letters")) >= 8 and found, "letters"
    )
    assert Counter(letter["topic"] for letter in letters) == {"pageviews": 7, "articles": 1}
    assert any("future" in letter["reason"] for letter in letters)
    assert [len(message["items"]) for message in site.service.lists() if message["user_id"] == "neighbour"] == [10]


def test_unread_new_articles_reach_the_readers_whose_history_they_fit(site):
    reads = Counter(NEWSROOM.topics[view.article_id] for view in NEWSROOM.pageviews)
    topics = [topic for topic, _ in reads.most_common(6)]
    # Other stories, by the same desk.
    other = generate(4, days=4, readers=1)
    for article in (
        other.articles[-40:] + [a for t in topics for a in other.articles if other.topics[a.article_id] == t][::3]
    ):
        fields = {"title": article.title, "teaser": article.teaser, "published_at_ms": END_MS}
        site.send("articles", {"article_id": f"new-{article.article_id}", **fields}, key=f"new-{article.article_id}")
    site.service.settle()
    time.sleep(1)  # workers fetch vectors in the background
    fitting, unfitting = 0, 0
    for topic in topics:
        history = [article_id for article_id, own in NEWSROOM.topics.items() if own == topic][-6:]
        new = [name.removeprefix("new-") for name in listed(site.read(f"fan of {topic}", *history)) if "new-" in name]
        fitting += sum(other.topics[name] == topic for name in new)
        unfitting += sum(other.topics[name] in topics and other.topics[name] != topic for name in new)
    # Blind lists would hold five of the other fans' articles for each fitting one.
    assert fitting >= 6 and fitting > unfitting


def test_similar_articles_are_of_the_same_topic_also_when_many_ask_at_once(site):
    def similar(article_id):
        with urlopen(f"{site.service.url()}/v1/articles/{article_id}/similar?limit=100") as reply:
            found = json.load(reply)
        scores = [item["score"] for item in found["items"]]
        assert scores == sorted(scores, reverse=True) and all(0.55 <= score <= 1 for score in scores)
        return [name for name in listed(found) if name in NEWSROOM.topics][:3]

    asked = [article.article_id for article in NEWSROOM.articles[-24:]]
    with ThreadPoolExecutor(12) as clients:
        *found, unknown = clients.map(similar, [*asked, "unknown"])
    topics = [
        (NEWSROOM.topics[own], NEWSROOM.topics[name]) for own, names in zip(asked, found, strict=True) for name in names
    ]
    assert len(topics) > 2 * len(asked) and unknown == []
    assert not any(own in names for own, names in zip(asked, found, strict=True))
    assert sum(own == other for own, other in topics) > len(topics) / 2


def test_an_edit_is_embedded_again_and_a_withdrawal_is_removed(site):
    site.send("articles", {"article_id": "e", "title": NEWSROOM.articles[0].title}, key="e")
    before = site.vectors("e")
    site.send("articles", {"article_id": "e", "title": NEWSROOM.articles[9].title}, key="e")
    assert before.shape == site.vectors("e").shape == (1, 3, 32)
    assert (before != site.vectors("e")).any()
    site.send("articles", None, key="e")
    assert len(site.vectors("e")) == 0


def test_an_aborted_withdrawal_keeps_its_vectors(site):
    site.send("articles", {"article_id": "kept", "title": NEWSROOM.articles[0].title}, key="kept")
    aborting = Producer({"bootstrap.servers": site.service.kafka.servers, "transactional.id": "desk", "log_level": 0})
    aborting.init_transactions()
    aborting.begin_transaction()
    aborting.produce("articles", None, "kept")
    aborting.flush()
    aborting.abort_transaction()
    site.send("articles", {"article_id": "after", "title": NEWSROOM.articles[1].title}, key="after")
    eventually(lambda: len(site.vectors("after")), "its vectors")  # Kafka hides it, also from the lag, until the abort
    assert len(site.vectors("kept")) == 1


def test_similar_articles_hold_no_twin(site):
    original = NEWSROOM.articles[-30]
    site.send("articles", {"article_id": "twin", "title": original.title, "teaser": original.teaser}, key="twin")
    site.service.settle()
    with urlopen(f"{site.service.url()}/v1/articles/{original.article_id}/similar") as reply:
        found = listed(json.load(reply))
    assert found and "twin" not in found


def test_background_roles_give_way_but_keep_a_share_of_a_busy_core(site):
    niceness = {name: psutil.Process(pid).nice() - os.nice(0) for name, pid in site.service.pids().items()}
    assert [niceness[name] for name in ("worker-1", "trainer", "embedder", "monitor")] == [0, 5, 5, 5]


def test_pruning_keeps_the_live_version(site, tmp_path):
    models = ModelFolder(shutil.copytree(site.models, tmp_path / "models"))
    for version in range(3, 10):  # which the embedder cannot put live while Milvus is down
        shutil.copytree(site.models / "2", models.path / str(version))
    models.prune(keep=7)
    assert 2 in models.versions()


def test_a_stray_model_folder_is_reported_and_stops_nothing(site):
    (site.models / "99").mkdir()
    try:
        old = site.service.pids()["trainer"]
        site.service.kill("trainer")
        eventually(lambda: site.service.pids()["trainer"] != old, "a new trainer")
        site.read("after the stray folder", NEWSROOM.articles[-1].article_id)
        status = site.status("--wait")
        assert (status["model_version"], status["up_to_date"]) == (2, True)
        assert any("version 99" in problem["cause"] for problem in status["problems"])
    finally:
        (site.models / "99").rmdir()


@pytest.mark.parametrize("server", ["milvus", "tf-serving"])
def test_lists_keep_coming_while_a_server_hangs_and_full_service_returns(site, server):
    article_id, readers = NEWSROOM.articles[-1].article_id, (f"{server} {number}" for number in count())
    with paused(site.tf_serving.pid if server == "tf-serving" else site.service.pids()["milvus"]):
        site.send("articles", {"article_id": server, "title": f"Written while {server} hung"}, key=server)
        until_s, messages = time.monotonic() + OUTAGE_S, []
        while not messages or time.monotonic() < until_s:
            messages.append(site.read(next(readers), article_id))
        reported = eventually(
            lambda: [p.kind for p in site.service.summary().problems if p.kind.endswith("unavailable")], "a report"
        )
    assert {len(message["items"]) for message in messages} == {10}
    assert messages[-1]["strategy"] == ("follow" if server == "tf-serving" else "mars")
    assert ("model_unavailable" if server == "tf-serving" else "milvus_unavailable") in reported
    eventually(lambda: site.read(next(readers), article_id)["strategy"] == "mars", "the model to return")
    assert len(site.vectors(server)) == 1


def test_a_rollback_and_an_unpin_reach_the_lists(site):
    for option, version in (("--rollback", 1), ("--unpin", 2)):
        assert (
            json.loads(nextread("models", "--data-dir", site.service.folder, option, "--json").stdout)["chosen"]
            == version
        )
        site.wait_for_model(version)
        assert site.read(option, NEWSROOM.articles[-1].article_id)["model_version"] == version


def test_status_tail_and_a_second_run(site):
    site.read("someone", NEWSROOM.articles[-1].article_id)
    site.service.settle()
    status = json.loads(nextread("status", "--data-dir", site.service.folder, "--json", check=True).stdout)
    assert (status["kafka"], status["lag"], status["model_version"]) == (site.service.kafka.servers, 0, 2)
    tail = nextread("tail", "--data-dir", site.service.folder, "--from-beginning", "--limit", 1, check=True)
    assert json.loads(tail.stdout) in site.service.lists()
    assert_one_line(nextread("run", "--data-dir", site.service.folder), "already running")


def assert_one_line(result, complaint):
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert complaint in result.stderr


def test_mistakes_get_one_line(tmp_path):
    (tmp_path / "views.csv").write_text("user_id,timestamp\n1,2024-01-01T00:00:00Z\n")
    (tmp_path / "articles.csv").write_text("article_id\n1\n")
    for command in ("simulate", "backtest"):
        for file, complaint in (("absent.csv", "absent.csv"), ("views.csv", "article_id")):
            assert_one_line(
                nextread(command, "--pageviews", file, "--articles", "articles.csv", cwd=tmp_path), complaint
            )
    assert_one_line(nextread("status", "--data-dir", tmp_path / "none"), "not running")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_one_line(nextread("run", "--data-dir", tmp_path / "data", "--kafka-port", port), f"port {port}")


def test_help_and_status_import_no_tensorflow(tmp_path):
    for arguments in (["--help"], ["status", "--data-dir", tmp_path]):
        imports = nextread(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "nextread.cli.main" in imports and "tensorflow" not in imports
