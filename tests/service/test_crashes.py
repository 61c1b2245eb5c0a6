"""Nothing is lost or counted twice, whatever dies. The drills have the long version."""

import random
import shutil
import threading
import time
from collections import Counter, defaultdict

import numpy as np
import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from messages.events import Pageview
from nextread.local.ports import free_port
from ranking.state.catalogue import Catalogue
from ranking.state.histories import READ, from_stored
from replay.newsroom import generate
from replay.publisher import Publisher
from streams.kafka.reading import read_to_end
from tests.running import Running, eventually, read_counts
from tests.site import Machine

VICTIMS = ["worker-1", "kafka", "intake", "everything"]
QUICK_TRAINING = {"NEXTREAD_TRAINING__EFFORT": "0.1"}


class Load(threading.Thread):
    """Publishes steadily until it is told to hurry."""

    def __init__(self, kafka, events):
        super().__init__(daemon=True)
        self._publisher, self._events, self._hurry = Publisher(kafka), events, threading.Event()
        self.start()

    def run(self):
        for start in range(0, len(self._events), 10):
            self._publisher.send(self._events[start : start + 10])
            self._hurry.wait(0.025)
        self._publisher.flush()

    def finish(self):
        self._hurry.set()
        self.join()


def assert_every_pageview_has_a_list(service, pageviews):
    ids = defaultdict(set)
    for message in service.lists():
        ids[message["user_id"], message["article_id"], message["timestamp_ms"]].add(message["recommendation_id"])
        assert len(message["items"]) == 10
    assert ids.keys() == {(view.user_id, view.article_id, view.timestamp_ms) for view in pageviews}
    assert {len(copies) for copies in ids.values()} == {1}


def assert_histories_are_whole(service, pageviews):
    expected, catalogue = defaultdict(set), Catalogue()
    for view in pageviews:
        expected[view.user_id].add((view.timestamp_ms, catalogue.row(view.article_id, 0)))
    stored = {m.key(): m.value() for batch in read_to_end(service.kafka, service.kafka.topics.histories) for m in batch}
    del stored[b"progress"]
    found = {
        key.decode().removeprefix("1:"): sorted(
            np.frombuffer(from_stored(value, catalogue).reads, READ)[["ms", "article"]].tolist()
        )
        for key, value in stored.items()
    }
    assert found == {user_id: sorted(reads) for user_id, reads in expected.items()}


def assert_counts_are_exact(folder, pageviews):
    readers = Counter(article_id for _, article_id in {(view.user_id, view.article_id) for view in pageviews})
    assert all(found == readers for found in read_counts(folder))


def test_kills_lose_nothing_and_count_nothing_twice(tmp_path):
    chance, newsroom = random.Random(1), generate(1, days=2, readers=1000)
    options = "--workers", 2, "--kafka-port", free_port()
    with Running(tmp_path / "data", *options, env=QUICK_TRAINING) as service:
        service.settle(workers=2)
        load = Load(service.kafka, newsroom.events())
        for victim in VICTIMS:
            time.sleep(chance.uniform(0.2, 4))
            if victim == "everything":
                service.kill_everything()
                service.start()
            else:
                service.kill(victim)
        load.finish()
        service.settle(workers=2)
        assert_every_pageview_has_a_list(service, newsroom.pageviews)
        assert_histories_are_whole(service, newsroom.pageviews)
    assert_counts_are_exact(service.folder, newsroom.pageviews)


@pytest.fixture
def shared(kafka, milvus_uri, tmp_path):
    """Starts some roles against one Kafka and Milvus, as a machine of a cluster would."""

    def machine(name, *roles):
        return Machine(tmp_path / name, kafka, roles, "--milvus", milvus_uri, "--model-dir", tmp_path / "models")

    return machine


def test_workers_join_leave_restart_and_rebuild(shared):
    newsroom = generate(2, days=2, readers=1000)
    events = newsroom.events()
    first, second = events[:-2000], events[-2000:]
    with shared("a", "intake", "worker") as staying, shared("b", "worker") as leaving:
        staying.settle(workers=2)
        load = Load(staying.kafka, first)
        with shared("c", "worker") as joining:
            eventually(lambda: staying.summary().workers == 3, "the third worker")
            time.sleep(1)
            leaving.stop()
            load.finish()
            staying.settle(workers=2)
            staying.stop()
        assert_counts_are_exact(joining.folder, [event for event in first if isinstance(event, Pageview)])

        shutil.rmtree(joining.folder / "state")
        staying.start()
        with joining:
            staying.settle(workers=2)
            Load(staying.kafka, second).finish()
            staying.settle(workers=2)
            assert_every_pageview_has_a_list(staying, newsroom.pageviews)
            assert_histories_are_whole(staying, newsroom.pageviews)
    assert_counts_are_exact(staying.folder, newsroom.pageviews)
    assert_counts_are_exact(joining.folder, newsroom.pageviews)
    starts = [
        line for line in (staying.folder / "logs/worker-1.log").read_text().splitlines() if "Starting from" in line
    ]
    assert [line.endswith("offset 0") for line in starts] == [True, False]


def test_a_new_worker_finds_the_articles_that_the_journal_has_lost(shared, kafka):
    newsroom = generate(2, days=0.2, readers=100)
    with shared("a", "intake", "worker") as first:
        Load(kafka, newsroom.articles).finish()
        first.settle()
    everything = TopicPartition(kafka.topics.journal, 0, OFFSET_END)
    admin = AdminClient(kafka.client_config())
    assert admin.delete_records([everything])[everything].result(30).low_watermark > 0
    with shared("b", "intake", "worker") as second:
        Load(kafka, newsroom.pageviews).finish()
        second.settle()
        assert_every_pageview_has_a_list(second, newsroom.pageviews)
