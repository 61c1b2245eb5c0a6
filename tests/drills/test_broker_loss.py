"""One broker of three is killed or frozen, whatever it leads."""

import json
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from streams.kafka.offsets import Offsets
from tests.drills.cluster import Cluster
from tests.drills.traffic import producer_for
from tests.running import Running
from tests.site import Site, own_topics, paused, settings_for

AWAY_S = 25


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster([tmp_path_factory.mktemp("broker") for _ in range(3)]) as running:
        yield running


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("service") / "data", settings_for(own_topics(cluster.servers))
    with Running(folder, "--kafka", cluster.servers, "--workers", 2, env=settings) as service:
        service.settle(workers=2)
        site = Site(service)
        site.producer = producer_for(cluster.servers)
        site.post("articles", [site.article(n) for n in range(30)])
        site.status("--wait")
        yield site


@contextmanager
def killed(cluster, node):
    with cluster.held_down(node):
        os.kill(cluster.pid(node), signal.SIGKILL)
        yield


def frozen(cluster, node):
    return paused(cluster.pid(node))


def test_topics_get_the_clusters_replication(cluster, site):
    topics = cluster.metadata().topics.values()
    assert {len(partition.replicas) for topic in topics for partition in topic.partitions.values()} == {3}


@pytest.mark.parametrize("node", range(3))
@pytest.mark.parametrize("lose", [killed, frozen])
def test_no_role_restarts_and_no_read_fails(cluster, site, lose, node):
    kafka, pids, name = site.service.kafka, site.service.pids(), f"{lose.__name__} {node}"
    offsets, answers = Offsets(kafka, kafka.topics.pageviews), Counter()

    def browse(until_s):
        for number in count():
            site.producer.produce(kafka.topics.pageviews, json.dumps(site.view(f"{name} {number}", number % 30)))
            for path in (f"/v1/users/r{number}/recommendations", "/v1/trending", "/readyz"):
                answers[path.rpartition("/")[2], site.call("GET", path)[0]] += 1
            time.sleep(0.05)
            if time.monotonic() > until_s:
                return number + 1

    with ThreadPoolExecutor(1) as reader:
        browsing = reader.submit(browse, time.monotonic() + 1 + AWAY_S + 15)
        time.sleep(1)
        with lose(cluster, node):
            back_s = time.monotonic() + AWAY_S
            assert min(offsets.ends().values()) >= 0
            time.sleep(max(back_s - time.monotonic(), 0))
        sent = browsing.result()
    cluster.wait_until_whole()
    assert site.producer.flush(60) == 0
    site.service.settle(workers=2)
    print(f"{name}: {sent} pageviews; HTTP reads by status: {dict(answers)}")
    assert site.service.pids() == pids
    assert {status for _, status in answers} == {200}
    assert len(site.lists(name)) == sent
