"""Two machines on three brokers under load and seeded faults, against a run that nothing disturbs.

NEXTREAD_DRILL_FAULTS and NEXTREAD_DRILL_SEED set how many faults there are, and which.
"""

import os
import pickle
import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count

import msgspec
import pytest

from messages.errors import UserError
from nextread.local.ports import LOOPBACK, free_port
from serving.models.versions import ModelFolder
from tests.drills.cluster import Cluster
from tests.drills.faults import Faults
from tests.drills.outcome import caught_up, embedded, outcome_of, send_again
from tests.drills.traffic import Traffic
from tests.running import Running, eventually, read_counts
from tests.site import Machine, Site, listed, own_topics, settings_for

FAULTS = int(os.environ.get("NEXTREAD_DRILL_FAULTS", "200"))
SEED = int(os.environ.get("NEXTREAD_DRILL_SEED", "1"))
FAULTS_A_ROUND, ROUNDS_BETWEEN_EXPIRIES = 10, 6
QUICK_TRAINING = {"NEXTREAD_TRAINING__EFFORT": "0.1"}


class Visitor(threading.Thread):
    """Reads over HTTP all the while. A read may fail during a fault, but one that is answered must be right."""

    def __init__(self, sites, traffic):
        super().__init__(daemon=True)
        self.answers, self.wrong, self.ended = Counter(), [], threading.Event()
        self._sites, self._traffic, self._chance = sites, traffic, random.Random(SEED)

    def run(self):
        while not self.ended.wait(0.1):
            with suppress(OSError, HTTPException, UserError):
                self._look(self._chance.choice(self._sites))

    def _look(self, site):
        down, gone = (
            {name for name, ms in dict(of).items() if ms} for of in (self._traffic.taken_down, self._traffic.deleted)
        )
        view = self._chance.choice(self._traffic.pageviews[-500:])
        status, message = site.call("GET", f"/v1/users/{view['user_id']}/recommendations?limit=50")
        self.answers[status] += 1
        if status == 200 and down.intersection(listed(message)):
            self.wrong.append(message)
        for user_id in self._chance.sample(sorted(gone), min(len(gone), 1)):
            status, history = site.call("GET", f"/v1/users/{user_id}/history")
            if status == 200 and history["items"]:
                self.wrong.append(history)


def recover(sites, traffic):
    sites[0].service.settle(workers=2)
    for site in sites:
        eventually(site.is_ready, "the HTTP API")

    def has_every_rule():
        rules = sites[0].call("GET", "/v1/rules")[1].get("rules", [])
        return {rule["rule_id"] for rule in rules} == traffic.rules

    eventually(has_every_rule, "the rules")
    for user_id in (user_id for user_id, since_ms in traffic.deleted.items() if not since_ms):
        eventually(lambda u=user_id: sites[0].call("GET", f"/v1/users/{u}/history")[1].get("total") == 0, "a deletion")
    sites[0].service.settle(workers=2)


def disturb(faults, sites, traffic):
    """Faults overlap within a round. Every kind comes once before any comes again."""
    chance, kinds, deck, done = random.Random(SEED), faults.under_load(), [], Counter()
    for number in count(1):
        began_s = time.monotonic()
        with ThreadPoolExecutor(FAULTS_A_ROUND) as threads:
            running, names = [], []
            for _ in range(min(FAULTS_A_ROUND, FAULTS - done.total())):
                deck = deck or chance.sample(sorted(kinds), len(kinds))
                names.append(deck.pop())
                running.append(threads.submit(kinds[names[-1]], chance.choice([1, 4, 12, 14])))
                time.sleep(chance.uniform(0.2, 5))
            for fault in running:
                fault.result()
        done.update(names)
        ended_s = time.monotonic()
        with traffic.held():
            recover(sites, traffic)
            if number % ROUNDS_BETWEEN_EXPIRIES == 2 and done.total() < FAULTS:
                caught_up(sites[0], traffic)
                faults.expire()
                done["retention"] += 1
                recover(sites, traffic)
        took = f"{ended_s - began_s:.0f} s, then {time.monotonic() - ended_s:.0f} s to recover"
        print(f"{done.total()} faults ({took}): {', '.join(names)}", flush=True)
        if done.total() >= FAULTS:
            return done


def assert_lists_keep_to_the_takedowns(lists, traffic):
    for message in lists:
        down = [name for name in listed(message) if 0 < (traffic.taken_down.get(name) or 0) < message["timestamp_ms"]]
        assert not down, message
        assert len(set(listed(message))) == 10 or message["timestamp_ms"] < traffic.pageviews[200]["timestamp_ms"]


@pytest.mark.timeout(3 * 3600)
def test_seeded_faults_change_nothing_that_is_promised(tmp_path, small_disk):
    models, milvus_port = tmp_path / "models", free_port()
    with Cluster([tmp_path / "broker-0", tmp_path / "broker-1", small_disk / "broker-2"]) as cluster:
        kafka = own_topics(cluster.servers)
        shared = "--kafka", cluster.servers, "--model-dir", models
        first = Running(
            small_disk / "first", *shared, "--milvus-port", milvus_port, env=settings_for(kafka) | QUICK_TRAINING
        )
        options = "--milvus", f"http://{LOOPBACK}:{milvus_port}", "--model-dir", models
        with first, Machine(tmp_path / "second", kafka, ("intake", "worker", "web"), *options) as second:
            first.settle(workers=2)
            sites, traffic = [Site(first), Site(second)], Traffic(kafka, SEED)
            traffic.start()
            eventually(lambda: traffic.pageviews, "the traffic to begin")
            (visitor := Visitor(sites, traffic)).start()
            done = disturb(Faults(cluster, first, second, small_disk, traffic), sites, traffic)
            traffic.end()
            visitor.ended.set()
            with traffic.held():
                recover(sites, traffic)
            status, lists = sites[0].status("--wait"), first.lists()
            disturbed = outcome_of(sites[0], traffic)
            known = {name for name, (found, _) in disturbed["articles"].items() if found == 200}
            with_vectors = embedded(first, status["model_version"], disturbed["articles"])

            second.stop()
            counts = read_counts(second.folder)
            shutil.rmtree(second.folder / "state")
            second.start()
            first.settle(workers=2)
            rebuilt = outcome_of(Site(second), traffic)
            rebuilt_lists = [listed(sites[1].call("GET", "/v1/recommendations?limit=100")[1]) for _ in range(20)]
        counts += read_counts(first.folder)
        monitor_state = b"".join(path.read_bytes() for path in first.folder.glob("state/*/monitor/*"))

        with Machine(tmp_path / "calm", own_topics(cluster.servers), ("intake", "worker", "monitor", "web")) as calm:
            send_again(site := Site(calm), traffic)
            undisturbed = outcome_of(site, traffic)

    print(
        f"{done.total()} faults of {len(done)} kinds; {len(traffic.pageviews):,} pageviews and {len(lists):,} lists; "
        f"{undisturbed['monitor']['impressions']:,} impressions, {traffic.conversions} conversions, "
        f"{len(traffic.merges)} merges, {len(traffic.deleted)} deletions, "
        f"{len(traffic.taken_down)} takedowns and {traffic.rejects} rejects; "
        f"model version {status['model_version']}; HTTP reads by status: {dict(visitor.answers)}"
    )
    sent = {(view["user_id"], view["article_id"], view["timestamp_ms"]) for view in traffic.pageviews}
    (tmp_path / "outcomes.pickle").write_bytes(pickle.dumps((disturbed, rebuilt, undisturbed, counts)))
    assert disturbed["list ids"].keys() == sent
    assert_lists_keep_to_the_takedowns(lists, traffic)
    assert visitor.wrong == []
    assert not any(traffic.taken_down.keys() & set(names) for names in rebuilt_lists)
    assert disturbed == undisturbed
    assert rebuilt == undisturbed
    assert counts == 2 * read_counts(calm.folder)
    assert (undisturbed["dead letters"], undisturbed["monitor"]["missing lists"]) == (traffic.rejects, 0)
    assert undisturbed["monitor"]["conversions"] == traffic.conversions
    for visitor, account in traffic.merges.items():
        history = undisturbed["histories"][account]
        assert history == undisturbed["histories"][visitor]
        assert sum(f"{visitor}'" in entry for entry in history) == (0 if account in traffic.deleted else 3)
    assert not any(undisturbed["histories"][user_id] for user_id in traffic.deleted)
    assert not any(msgspec.msgpack.encode(user_id) in monitor_state for user_id in traffic.deleted)
    assert (with_vectors, ModelFolder(models).problems()) == (known, [])
