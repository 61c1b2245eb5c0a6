"""Checks what arrives on the public topics, and writes it to the journal in one order.

However a producer keys or partitions its messages, a reader's history therefore stays in one piece.
"""

import logging
import time
from collections import Counter, deque
from threading import Event as Flag
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from messages.columns import InputSettings
from messages.events import Event, Pageview
from messages.parsing import Parser, Rejected, dead_letter
from messages.topics import REPLAY_HEADER
from streams import journal
from streams.kafka import KafkaSettings, Producer
from streams.merge import Merge
from streams.reading import KafkaUnavailable, Offsets, Partition, consumer, once_led, take
from streams.status import Heartbeat, IntakeStatus

log = logging.getLogger(__name__)

_MESSAGES_PER_ROUND = 8192
# An entry costs the broker and each worker about a millisecond, however little it holds.
_BETWEEN_ENTRIES_S = 0.004
_COMMIT_EVERY_S = 1.0
_DISCOVER_EVERY_S = 60.0

# Where a message came from, its offset, its arrival time, and its event, its dead letter, or None for a front page.
_Item = tuple[Partition, int, int, Event | bytes | None]


class Intake:
    def __init__(self, kafka: KafkaSettings, settings: InputSettings) -> None:
        self._kafka = kafka
        self._parser = Parser(settings)
        self._producer = Producer(kafka, linger_ms=0)
        self._consumer = consumer(kafka, "intake", {"enable.partition.eof": True})
        topics = kafka.topics
        self._offsets = Offsets(kafka, topics.articles, topics.pageviews, topics.rules, topics.deletions)
        self._counts: Counter[str] = Counter()
        self._fetched_s = 0.0
        self._assign()

    def run(self, stop: Flag) -> None:
        with Heartbeat(self._kafka, "intake", lambda: IntakeStatus(**self._counts)):
            committed_s = discovered_s = time.monotonic()
            while not stop.is_set():
                time.sleep(max(self._fetched_s + _BETWEEN_ENTRIES_S - time.monotonic(), 0))
                self._fetch()
                self._journal(self._merge.release(self._unfinished(), time.monotonic()))
                self._journal_deletions()
                if time.monotonic() - committed_s > _COMMIT_EVERY_S:
                    self._commit()
                    committed_s = time.monotonic()
                if time.monotonic() - discovered_s > _DISCOVER_EVERY_S:
                    self._follow_new_partitions()
                    discovered_s = time.monotonic()
            self._commit()
        self._consumer.close()

    def _assign(self) -> None:
        starts, self._ends = self._offsets.starts(), self._offsets.ends()
        committed = once_led(lambda: self._consumer.committed([TopicPartition(*at) for at in starts], timeout=60))
        self._handled = {(at.topic, at.partition): at.offset for at in committed}
        for partition, offset in self._handled.items():
            if not starts[partition] <= offset <= self._ends[partition]:
                self._handled[partition] = starts[partition]
        self._fetched, self._committed = dict(self._handled), dict(self._handled)
        self._handles = {partition: TopicPartition(*partition) for partition in starts}
        self._merge: Merge[_Item] = Merge()
        self._deletions: deque[tuple[dict[Partition, int], list[_Item]]] = deque()  # each after these input offsets
        self._position = -1
        self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in self._handled.items()])

    def _fetch(self) -> None:
        messages: list[Any] = take(self._consumer, _MESSAGES_PER_ROUND, 0.1)
        self._fetched_s = time.monotonic() if messages else 0.0
        parser, add, pageviews = self._parser, self._merge.add, self._kafka.topics.pageviews
        wall_ms = time.time_ns() // 1_000_000
        deletions: list[_Item] = []
        for message in messages:
            topic, number = partition = message.topic(), message.partition()
            offset = message.offset()
            if (error := message.error()) is not None:
                is_end = error.code() == KafkaError._PARTITION_EOF and topic != self._kafka.topics.deletions
                if is_end and offset > self._fetched[partition]:
                    add(partition, 0, 0, None, (partition, offset - 1, 0, None))  # past markers and compacted messages
                    self._fetched[partition] = offset
                continue
            outcome: Event | bytes | None
            raw = message.value()
            try:
                outcome = (
                    parser.pageview(raw, wall_ms) if topic == pageviews else self._parse(topic, message.key(), raw)
                )
                if outcome is None:
                    self._counts["front_pages"] += 1
            except Rejected as reason:
                outcome = dead_letter(raw, topic, number, offset, str(reason))
            headers = message.headers()
            replay = dict(headers).get(REPLAY_HEADER) if headers else None
            event_ms = outcome.timestamp_ms if type(outcome) is Pageview else 0
            arrival_ms = message.timestamp()[1]
            if topic == self._kafka.topics.deletions:
                deletions.append((partition, offset, arrival_ms, outcome))
            else:
                add(partition, arrival_ms, event_ms, replay, (partition, offset, arrival_ms, outcome))
            self._fetched[partition] = offset + 1
        if deletions:
            self._deletions.append(({}, deletions))

    def _parse(self, topic: str, key: bytes | None, raw: bytes | None) -> Event:
        if topic == self._kafka.topics.deletions:
            return self._parser.deletion(raw)
        return (self._parser.rule if topic == self._kafka.topics.rules else self._parser.article)(key, raw)

    def _journal_deletions(self) -> None:
        """A deletion follows every pageview that Kafka had when it was fetched, whatever the producers' clocks say."""
        pageviews = self._kafka.topics.pageviews
        while self._deletions:
            ends, items = self._deletions[0]
            if not ends:
                try:
                    ends |= {at: end for at, end in self._offsets.ends().items() if at[0] == pageviews}
                except KafkaUnavailable:
                    return
            if any(self._handled[partition] < end for partition, end in ends.items()):
                return
            self._deletions.popleft()
            self._journal(items)
            self._commit()  # or a crash would repeat it, after pageviews that came later

    def _unfinished(self) -> list[Partition]:
        """The partitions known to hold more than has been fetched."""
        return [
            partition
            for partition, fetched in self._fetched.items()
            if partition[0] != self._kafka.topics.deletions  # these wait outside the merge
            and (
                fetched < self._ends[partition]
                or fetched < self._consumer.get_watermark_offsets(self._handles[partition], cached=True)[1]
            )
        ]

    def _journal(self, items: list[_Item]) -> None:
        events, arrivals_ms = [], []
        for partition, offset, arrival_ms, outcome in items:
            self._handled[partition] = offset + 1
            if isinstance(outcome, bytes):
                self._producer.send(self._kafka.topics.dead_letters, outcome)
                self._counts["dead_letters"] += 1
            elif outcome is not None:
                events.append(outcome)
                arrivals_ms.append(arrival_ms)
        self._counts["accepted"] += len(events)
        counted = self._kafka.topics.articles, self._kafka.topics.pageviews
        position = sum(offset for (topic, _), offset in self._handled.items() if topic in counted)
        if events or position != self._position:
            journal.append(self._producer, self._kafka, events, position, arrivals_ms)
            self._position = position

    def _commit(self) -> None:
        """Only what Kafka has confirmed. After a crash the rest comes again, and is applied once."""
        if self._handled != self._committed:
            self._producer.flush()
            offsets = [TopicPartition(*partition, offset) for partition, offset in self._handled.items()]
            try:
                self._consumer.commit(offsets=offsets, asynchronous=False)
                self._committed = dict(self._handled)
            except KafkaException as error:
                log.warning("Could not commit the intake's offsets: %s", error.args[0].str())

    def _follow_new_partitions(self) -> None:
        try:
            partitions = self._offsets.discover()
        except KafkaUnavailable:
            return
        if partitions != self._offsets.partitions:
            self._commit()
            self._offsets.partitions = partitions
            self._assign()
