"""The faults of the long drill. Each is a function that returns when its fault is over."""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions

from streams.kafka.offsets import Offsets
from tests.drills.cluster import administer, compact_eagerly, configure, filled, keep_tombstones
from tests.drills.traffic import producer_for
from tests.running import eventually
from tests.site import now_ms, paused

_LONGEST_OUTAGE_MS = 300_000  # stands for the month that nextread asks for


class Faults:
    def __init__(self, cluster, first, second, disk, traffic):
        self._cluster, self._machines, self._disk = cluster, {"first": first, "second": second}, disk
        self._kafka, self._traffic = first.kafka, traffic
        self._one_broker = threading.Lock()  # with two of three down, Kafka itself stops

    def under_load(self):
        """By name. Each takes how many seconds it is to last."""
        processes = [(place, name) for place, machine in self._machines.items() for name in machine.pids()]
        faults = {"compaction": self._compact, "full disk": self._fill_disk, "added partitions": self._add_partitions}
        faults |= {"aborted transaction": partial(self._abort, 0), "open transaction": partial(self._abort, 1)}
        for place, name in processes:
            faults[f"kill {place} {name}"] = partial(self._kill, self._machines[place], name)
            faults[f"freeze {place} {name}"] = partial(self._freeze, self._machines[place], name)
        for node in range(3):
            faults[f"kill broker {node}"] = partial(self._kill_broker, node)
            faults[f"freeze broker {node}"] = partial(self._freeze_broker, node)
        return faults

    def expire(self):
        """Retention, on a service that has caught up. It takes only what the snapshots hold, as a month's would."""
        topics = self._kafka.topics
        ends = Offsets(self._kafka, topics.journal, topics.pageviews, topics.deletions).ends()
        for machine in self._machines.values():
            for name, pid in machine.pids().items():
                if name.startswith(("worker", "monitor")):
                    os.kill(pid, signal.SIGTERM)
                    eventually(lambda m=machine, name=name, pid=pid: m.pids()[name] != pid, "a clean restart")
        expired = [TopicPartition(*at, end) for at, end in ends.items()]
        administer(self._kafka.servers, lambda admin: admin.delete_records(expired))
        administer(self._kafka.servers, lambda admin: admin.delete_consumer_groups([f"{self._kafka.group}-intake"]))

    def _kill(self, machine, name, _):
        machine.kill(name)

    def _freeze(self, machine, name, seconds):
        with suppress(ProcessLookupError), paused(machine.pids()[name]):
            time.sleep(seconds)

    def _kill_broker(self, node, seconds):
        with self._one_broker:
            with self._cluster.held_down(node), suppress(ProcessLookupError):
                os.kill(self._cluster.pid(node), signal.SIGKILL)
                time.sleep(seconds)
            self._cluster.wait_until_whole()

    def _freeze_broker(self, node, seconds):
        with self._one_broker:
            with paused(self._cluster.pid(node)):
                time.sleep(seconds)
            self._cluster.wait_until_whole()

    def _fill_disk(self, seconds):
        """It is that of the first machine and of one broker."""
        with self._one_broker:
            with filled(self._disk):
                time.sleep(seconds)
            time.sleep(1)
            self._cluster.wait_until_whole()

    def _compact(self, seconds):
        """No client could mend what goes before a broker or the intake has seen it, so that is spared."""
        servers, topics = self._kafka.servers, self._kafka.topics
        configure(servers, [topics.articles, topics.rules], {"min.compaction.lag.ms": _LONGEST_OUTAGE_MS})
        keep_tombstones(servers, [topics.articles, topics.rules], 0)
        compact_eagerly(servers, [topics.articles, topics.rules, topics.histories, topics.accepted])
        with self._one_broker:
            keep_tombstones(servers, [topics.histories], 0)
            time.sleep(seconds)
            keep_tombstones(servers, [topics.histories], 3_600_000)

    def _add_partitions(self, _):
        topics = self._kafka.topics
        with self._one_broker:  # a new partition needs all three
            names = topics.pageviews, topics.recommendations, topics.impressions, topics.merges, topics.histories
            more = [NewPartitions(name, len(Offsets(self._kafka, name).partitions) + 1) for name in names]
            administer(self._kafka.servers, lambda admin: admin.create_partitions(more))

    def _abort(self, stays_open, seconds):
        """Of a takedown, a deletion and a pageview, none of which may have any effect."""
        topics, view = self._kafka.topics, self._traffic.pageviews[-1]
        producer = producer_for(self._kafka.servers, **{"transactional.id": f"desk {now_ms()}"})
        with suppress(KafkaException):  # then Kafka aborts it
            producer.init_transactions(60)
            producer.begin_transaction()
            producer.produce(topics.articles, None, view["article_id"])
            producer.produce(topics.deletions, json.dumps({"user_id": view["user_id"]}))
            producer.produce(topics.pageviews, json.dumps(view | {"user_id": "uncommitted"}), view["user_id"])
            producer.flush(60)
            time.sleep(seconds * stays_open)
            producer.abort_transaction(60)
