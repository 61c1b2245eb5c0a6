"""Nothing is lost or counted twice as workers come and go."""

import shutil
import time

import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from messages.events import Pageview
from replay.newsroom import generate
from tests.load import Load, assert_counts_are_exact, assert_every_pageview_has_a_list, assert_histories_are_whole
from tests.running import eventually
from tests.site import Machine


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
