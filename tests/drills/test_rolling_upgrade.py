"""Two workers under load are restarted in turn, onto code with one more feature and with a publisher's own."""

import json
import re
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from confluent_kafka import TopicPartition
from msgspec.structs import replace

from ranking.state.clock import DAY_MS
from replay.newsroom import START_MS, generate
from replay.publisher import Publisher
from serving.models.versions import ModelFolder
from tests.docs import install_own_feature
from tests.drills.cluster import administer
from tests.running import Running, eventually
from tests.site import Site, own_topics, settings_for

PACKAGES = "messages", "nextread", "ranking", "replay", "serving", "streams", "training"
SHIFT_MS = time.time_ns() // 10**6 - 7 * DAY_MS - START_MS
NEW_FEATURE = """
from ranking.features.declaration import Features


class Evenness:
    features = Features(is_even=None)

    def describe(self, views, requests, out):
        out[0] = 1 + requests.candidates % 2
"""


def moved(event):
    """To last week, as the monitor's charts show 30 days."""
    times = {name: getattr(event, name, None) for name in ("timestamp_ms", "published_at_ms", "expires_at_ms")}
    return replace(event, **{name: time_ms + SHIFT_MS for name, time_ms in times.items() if time_ms})


def changed_code(folder):
    for package in PACKAGES:
        shutil.copytree(Path(__file__).parents[2] / package, folder / package)
    (folder / "ranking/features/evenness.py").write_text(NEW_FEATURE)
    registry = "from ranking.features import evenness\n" + (folder / "ranking/registry.py").read_text()
    (folder / "ranking/registry.py").write_text(
        registry.replace('    "skips"', '    "new": evenness.Evenness,\n    "skips"')
    )
    install_own_feature(folder)
    return {"PYTHONPATH": str(folder), "NEXTREAD_TRAINING__FEATURES": f'["{folder}/my_features.py:Entries"]'}


def test_no_read_fails_no_list_is_missed_and_the_monitor_keeps_its_history(broker, milvus_uri, tmp_path):
    kafka, newsroom, models = own_topics(broker), generate(3, days=1, readers=900), ModelFolder(tmp_path / "models")
    settings, changed = settings_for(kafka) | {"NEXTREAD_TRAINING__EFFORT": "0.2"}, changed_code(tmp_path / "code")

    def node(name, *roles, env={}):  # noqa: B006
        servers = "--kafka", broker, "--milvus", milvus_uri, "--model-dir", models.path
        return Running(tmp_path / name, *servers, *(f"--role={role}" for role in roles), env=settings | env)

    def browse():
        for number in count():
            article_id = newsroom.articles[number % len(newsroom.articles)].article_id
            view = {
                "user_id": f"live {number % 300}",
                "article_id": article_id,
                "timestamp_ms": time.time_ns() // 10**6,
            }
            site.producer.produce(kafka.topics.pageviews, json.dumps(view))
            sent.add(tuple(view.values()))
            began_s = time.monotonic()
            status, message = site.call("GET", f"/v1/users/live%20{number % 300}/recommendations")
            answers[status, message.get("strategy")] += 1
            waits_s.append(time.monotonic() - began_s)
            if ended.wait(0.01):
                return

    roles = {"first": ("worker", "monitor"), "second": ("worker", "trainer")}
    sent, answers, waits_s, ended = set(), Counter(), [], threading.Event()
    with node("front", "intake", "web", "embedder") as front, ExitStack() as stack:
        nodes = {name: stack.enter_context(node(name, *own)) for name, own in roles.items()}
        front.settle(workers=2)
        site, publisher = Site(front), Publisher(kafka)
        publisher.send([moved(event) for event in newsroom.events()[:4400]])
        publisher.flush()
        history = site.status("--wait")["online"]["questions"]
        assert history > 1000
        journal = [TopicPartition(kafka.topics.journal, 0, 2)]  # so that it cannot be rebuilt
        administer(broker, lambda admin: admin.delete_records(journal))
        browsing = stack.enter_context(ThreadPoolExecutor(1)).submit(browse)
        stack.callback(ended.set)
        for name, own in roles.items():
            time.sleep(3)
            assert nodes[name].stop() == 0
            stack.enter_context(node(name, *own, env=changed))
            eventually(lambda: front.summary().workers == 1, "the other worker to have every shard")
            eventually(lambda: (now := front.summary()).workers == 2 and now.ready, "two workers")
        eventually(lambda: {"is_even", "entries"} < set(models.newest().inputs.candidate), "a version with both")
        eventually(lambda: front.summary().model_version == models.newest().version, "that version to be live")
        time.sleep(3)
        ended.set()
        browsing.result()
        assert site.producer.flush(30) == 0
        status, lists = site.status("--wait"), [m for m in front.lists() if m["user_id"].startswith("live")]
        overall = site.call("GET", "/v1/stats")[1]["figures"]["quality"]

    print(f"{len(sent):,} pageviews; HTTP reads: {dict(answers)}, the longest {max(waits_s):.1f} s")
    assert answers.keys() == {(200, "fused")}
    assert {(m["user_id"], m["article_id"], m["timestamp_ms"]) for m in lists} == sent
    assert ({message["strategy"] for message in lists}, status["problems"]) == ({"fused"}, [])
    assert overall["overall"]["questions"] > history
    assert overall["times_ms"][0] <= moved(newsroom.pageviews[100]).timestamp_ms
    for name in roles:
        starts = re.findall(r"signals at journal offset (\d+)", (tmp_path / name / "logs/worker-1.log").read_text())
        assert len(starts) == 2 and int(starts[1]) > 100
