"""The partitions of the public topics: their messages, and which of them the merge must wait for."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from threading import Thread
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from messages.problems import Problem
from streams.kafka.clients import AccessDenied, KafkaSettings, KafkaUnavailable
from streams.kafka.offsets import PATIENCE_S, Offsets, Partition
from streams.kafka.reading import Pace, consumer, raise_if_lasting, take

log = logging.getLogger(__name__)

_MESSAGES_PER_ROUND = 8192
_DISCOVER_EVERY_S = 2.0
_ENDS_AWAITED_S = 2.0
_HELD_BACK_AFTER_S = 0.25
_REPORTED_AFTER_S = 10.0


class Inputs:
    def __init__(self, kafka: KafkaSettings, pace: Pace) -> None:
        topics = kafka.topics
        self._group = f"{kafka.group}-intake"
        self._kafka = kafka
        self._consumer = self._new_consumer(pace)
        self._offsets = Offsets(kafka, *topics.lagging, topics.rules, topics.deletions)
        self._fetched: dict[Partition, int] = {}
        self._ends: dict[Partition, int] = {}  # when each was assigned
        self._handles: dict[Partition, TopicPartition] = {}
        self._at_end: set[Partition] = set()  # of what is committed
        self._silent_since_s: dict[Partition, float] = {}  # at that end, though the partition holds more
        self._is_drained = False
        self._discovered_s = time.monotonic()

    def group_offsets(self) -> dict[Partition, int]:
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            try:
                found = self._consumer.committed([TopicPartition(*at) for at in self._offsets.partitions], timeout=10)
                return {(at.topic, at.partition): at.offset for at in found if at.offset >= 0}
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    raise AccessDenied("Read", f"group {self._group}") from error
                if time.monotonic() > deadline_s:
                    raise KafkaUnavailable(f"Kafka does not answer: {error.args[0].str()}") from error
                time.sleep(0.1)

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """For tools that watch a group's lag. Kafka expires these offsets, so the intake keeps its own."""
        with suppress(KafkaException):
            self._consumer.commit(offsets=[TopicPartition(*at, offset) for at, offset in offsets.items()])

    def follow(self, resume_from: Mapping[Partition, int] = {}) -> dict[Partition, int]:
        """Begins to read the partitions that it does not read yet, and returns where."""
        self._discovered_s = time.monotonic()
        if not (new := set(self._offsets.discover()) - self._fetched.keys()):
            return {}
        starts, ends = self._offsets.starts(), self._offsets.ends()
        begun = {at: resume_from[at] if starts[at] <= resume_from.get(at, -1) <= ends[at] else starts[at] for at in new}
        self._assign(begun, ends)
        return begun

    def change_pace(self, pace: Pace) -> None:
        """A consumer's pace is fixed, so another goes on from what has been fetched."""
        ends = {partition: self._known_end(partition) for partition in self._fetched}
        with suppress(KafkaUnavailable):  # an outage also ends the traffic, and must not hold up the loop
            ends |= Offsets(self._kafka, *{topic for topic, _ in ends}, timeout_s=_ENDS_AWAITED_S).ends()
        Thread(target=self._consumer.close, daemon=True).start()  # it waits for the fetch under way
        self._consumer = self._new_consumer(pace)
        self._assign(self._fetched, ends)

    def _new_consumer(self, pace: Pace) -> Consumer:
        return consumer(self._kafka, "intake", {"enable.partition.eof": True} | pace.options)

    def _known_end(self, partition: Partition) -> int:
        _, written = self._consumer.get_watermark_offsets(self._handles[partition], cached=True)
        return max(self._ends[partition], written)

    def _assign(self, positions: Mapping[Partition, int], ends: Mapping[Partition, int]) -> None:
        self._fetched |= positions
        self._ends |= {at: ends[at] for at in positions}
        self._handles |= {at: TopicPartition(*at) for at in positions}
        self._consumer.incremental_assign([TopicPartition(*at, offset) for at, offset in positions.items()])

    def is_due_to_look(self) -> bool:
        return time.monotonic() - self._discovered_s > _DISCOVER_EVERY_S

    def ends(self) -> dict[Partition, int]:
        return self._offsets.ends()

    def fetch(self) -> tuple[list[Any], dict[Partition, int]]:
        """Messages; and where a partition ends in markers or compacted messages, the offset after those."""
        taken: list[Any] = take(self._consumer, _MESSAGES_PER_ROUND, 0.25)
        self._is_drained = len(taken) < _MESSAGES_PER_ROUND
        messages, passed, latest = [], {}, {}
        for message in taken:
            if (error := message.error()) is None:
                messages.append(message)
            elif error.code() != KafkaError._PARTITION_EOF:
                raise_if_lasting(error, message.topic())
                continue
            latest[message.topic(), message.partition()] = message
        for partition, message in latest.items():
            self._silent_since_s.pop(partition, None)
            if message.error() is None:
                self._at_end.discard(partition)
                self._fetched[partition] = message.offset() + 1
            else:
                self._at_end.add(partition)
                self._fetched[partition] = passed[partition] = message.offset()
        return messages, passed

    def unfinished(self) -> list[Partition]:
        """Those known to hold more than has been fetched, unless an open transaction holds it back."""
        now_s, unfinished = time.monotonic(), []
        for partition, fetched in self._fetched.items():
            if fetched < self._known_end(partition):
                if partition in self._at_end and self._is_drained:
                    self._silent_since_s.setdefault(partition, now_s)
                if now_s - self._silent_since_s.get(partition, now_s) < _HELD_BACK_AFTER_S:
                    unfinished.append(partition)
        return unfinished

    def problems(self) -> list[Problem]:
        return [
            Problem("open_transaction", f"A producer's open transaction holds back partition {number} of {topic}")
            for (topic, number), since_s in self._silent_since_s.items()
            if time.monotonic() - since_s > _REPORTED_AFTER_S
        ]

    def close(self) -> None:
        self._consumer.close()
