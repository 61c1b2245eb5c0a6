"""Faults of one machine that take too long for the usual tests."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import psutil
from selectolax.lexbor import LexborHTMLParser

from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from replay.newsroom import generate
from replay.publisher import Publisher
from streams.kafka.clients import KafkaSettings
from streams.kafka.reading import read_to_end
from tests.drills.cluster import QUICK_CLEANING, compact_eagerly, filled, keep_tombstones
from tests.running import NEXTREAD, Running, eventually, nextread
from tests.site import Machine, Site, listed, now_ms, own_topics, paused

QUICK_TRAINING = {"NEXTREAD_TRAINING__EFFORT": "0.1"}


def replay_a_day(service):
    publisher = Publisher(service.kafka)
    publisher.send(generate(3, days=1, readers=300).events())
    publisher.flush()


def test_readers_stay_deleted_for_a_worker_that_was_away_while_their_tombstones_went(tmp_path):
    readers = [f"r{n}" for n in range(32)]
    with Supervisor(tmp_path / "logs") as supervisor:
        wait_for_broker(supervisor, servers := start_broker(supervisor, tmp_path / "kafka", overrides=QUICK_CLEANING))
        kafka = own_topics(servers)

        def keys_in_histories():
            return {m.key().decode() for batch in read_to_end(kafka, kafka.topics.histories) for m in batch}

        with Machine(tmp_path / "staying", kafka) as staying:
            site = Site(staying)
            with Machine(tmp_path / "away", kafka, ["worker"]) as away:
                staying.settle(workers=2)
                site.post("pageviews", [site.view(name, "a") for name in readers])
            staying.settle(workers=1)
            eventually(lambda: site.call("GET", f"/v1/users/{site.id('r0')}/history")[0] == 200, "the hand-over")
            for name in readers:
                site.call("DELETE", f"/v1/users/{site.id(name)}")
            compact_eagerly(servers, [kafka.topics.histories])
            keep_tombstones(servers, [kafka.topics.histories], 0)

            def are_gone():
                site.post("pageviews", site.view("stayer", "a"))
                return keys_in_histories() == {"progress", f"1:{site.id('stayer')}"}

            eventually(are_gone, "Kafka to drop the tombstones")
            with away:
                staying.settle(workers=2)
                assert [site.history(name) for name in readers] == [[]] * 32
                site.post("pageviews", [site.view(name, "b") for name in readers])
                assert [site.history(name) for name in readers] == [["b"]] * 32


def test_a_full_disk_is_named_refuses_writes_and_is_recovered_from(small_disk):
    with Running(small_disk / "data") as service:
        site = Site(service)
        site.post("articles", [site.article(name) for name in "abc"])
        site.post("pageviews", site.view("r", "a"))
        with filled(small_disk):
            time.sleep(20)  # for the broker to fail
            for method, path in (("POST", "/v1/pageviews"), ("GET", "/readyz")):
                status, reply = site.call(method, path, site.view("refused", "a"))
                assert (status, "is full" in reply["error"]) == (503, True)
            result = nextread("status", "--data-dir", service.folder)
            assert (result.returncode, "is full" in result.stderr, "Traceback" in result.stderr) == (1, True, False)
            assert 'nextread_problem{kind="disk_full"} 1' in site.call("GET", "/metrics")[1]
            assert sorted(site.offered("r")) == ["b", "c"]
        service.settle()
        site.post("pageviews", site.view("r", "b"))
        assert (site.history("r"), site.history("refused"), site.names(site.lists()[-1])) == (["b", "a"], [], ["c"])
        eventually(lambda: not site.status()["problems"], "every role to be back")


def test_offline_the_ranker_trains_without_text_and_status_says_why(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": str(tmp_path / "empty")}
    with Running(tmp_path / "data", env=offline | QUICK_TRAINING) as service:
        site = Site(service)
        replay_a_day(service)
        eventually(lambda: service.settle().model_version, "a model", 120)
        [problem] = site.status("--wait")["problems"]
        assert "without text" in problem["cause"] and "Hugging Face" in problem["cause"]


def test_a_damaged_newest_version_gives_way_to_the_one_before(tmp_path):
    with Running(
        tmp_path / "data", env=QUICK_TRAINING | {"NEXTREAD_TRAINING__FIRST_AFTER_PAGEVIEWS": "1000"}
    ) as service:
        site = Site(service)
        replay_a_day(service)
        eventually(lambda: service.settle().model_version == 2, "two versions")
    graph = service.folder / "models/2/saved_model.pb"
    graph.write_bytes(graph.read_bytes()[: graph.stat().st_size // 2])
    (service.folder / "models/99").mkdir()
    with service:
        eventually(lambda: service.settle().model_version, "a model", 120)
        status = site.status("--wait")
        assert status["model_version"] not in (2, 99)
        assert re.findall(r"version (\d+)", str(status["problems"])) == ["2", "99"]


def test_the_first_model_comes_beside_a_busy_process_on_each_core(tmp_path):
    spin = [sys.executable, "-c", "import time\nend = time.time() + 300\nwhile time.time() < end: pass"]
    busy = [subprocess.Popen(spin) for _ in range(psutil.cpu_count())]
    try:
        with Running(tmp_path / "data") as service:
            service.settle()
            pids = service.pids()
            replay_a_day(service)
            eventually(lambda: service.settle().model_version, "a model before the busy processes end", 240)
            assert service.pids() == pids
    finally:
        for process in busy:
            process.kill()


def test_a_finished_demo_is_of_today_and_goes_on_without_its_embedder():
    with subprocess.Popen(
        [*NEXTREAD, "demo"], stderr=subprocess.PIPE, text=True, env=os.environ | {"COLUMNS": "500"}
    ) as demo:
        try:
            address = next(line for line in demo.stderr if "news site" in line).split()[5].rstrip(",")
            last = next(line for line in demo.stderr if "--data-dir" in line)
            service = Running(Path(last.split()[-1]))
            service.process = demo
            service.kafka = KafkaSettings(
                json.loads(nextread("status", "--data-dir", service.folder, "--json").stdout)["kafka"]
            )
            site = Site(service)
            assert now_ms() - max(message["timestamp_ms"] for message in service.lists()) < 3_600_000
            [first, *_] = site.call("GET", "/v1/trending")[1]["items"]
            page = LexborHTMLParser(urlopen(first["url"]).read().decode())
            assert first["url"].startswith(address) and page.css_first("h1").text() == first["title"]
            assert page.css_first("script[async]").attributes["src"] == f"{service.url()}/public/widget.js"
            eventually(lambda: site.call("GET", "/v1/experiments")[1]["overall"]["groups"][0]["clicks"], "its readers")
            with paused(service.pids()["embedder"]):
                site.call("POST", "/v1/articles", {"article_id": "new", "title": "Written while the embedder hung"})
                site.call(
                    "POST", "/v1/pageviews", {"user_id": site.id("r"), "article_id": "new", "timestamp_ms": now_ms()}
                )
                eventually(lambda: site.lists("r"), "a list", 30)
                assert len(listed(site.call("GET", f"/v1/users/{site.id('r')}/recommendations")[1])) == 10
                eventually(lambda: "embedder" in site.problems().get("role_down", ""), "a report", 30)
        finally:
            demo.terminate()
