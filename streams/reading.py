"""Reading topics from offsets that the caller keeps, with no consumer group to join."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from messages.errors import UserError
from streams.kafka import KafkaSettings

Partition = tuple[str, int]
_TIMEOUT_S = 30.0
_LEADER_PENDING = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError._TRANSPORT,
)
_Answer = TypeVar("_Answer")


class KafkaUnavailable(UserError):
    pass


class Offsets:
    """Where the partitions of some topics begin and end."""

    def __init__(self, kafka: KafkaSettings, *topics: str, timeout_s: float = _TIMEOUT_S) -> None:
        self._config = kafka.client_config()
        self._admin = AdminClient(self._config)
        self._topics = topics
        self._timeout_s = timeout_s
        self.partitions = self.discover()

    def discover(self) -> list[Partition]:
        try:
            found = self._admin.list_topics(timeout=self._timeout_s).topics
        except KafkaException as error:
            raise KafkaUnavailable(f"Kafka does not answer: {error.args[0].str()}") from error
        return [(topic, number) for topic in self._topics for number in sorted(found[topic].partitions)]

    def starts(self) -> dict[Partition, int]:
        return self._ask(OffsetSpec.earliest())

    def ends(self) -> dict[Partition, int]:
        return self._ask(OffsetSpec.latest())

    def since(self, wall_ms: int) -> dict[Partition, int]:
        ends = self.ends()
        return {
            at: ends[at] if offset < 0 else offset
            for at, offset in self._ask(OffsetSpec.for_timestamp(wall_ms)).items()
        }

    def _ask(self, spec: Any) -> dict[Partition, int]:
        requests = {TopicPartition(*partition): spec for partition in self.partitions}

        def offsets() -> dict[Partition, int]:
            admin = self._admin
            answers = admin.list_offsets(requests, request_timeout=self._timeout_s)
            try:
                return {(at.topic, at.partition): answer.result().offset for at, answer in answers.items()}
            except KafkaException:
                # After a broker's restart the client keeps sending the old leader epoch, and is refused each time.
                self._admin = AdminClient(self._config)
                raise

        return once_led(offsets, self._timeout_s)


def once_led(request: Callable[[], _Answer], timeout_s: float = _TIMEOUT_S) -> _Answer:
    """A partition or consumer group has no leader for a moment when it is new, and when a broker restarts."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        try:
            return request()
        except KafkaException as error:
            if error.args[0].code() not in _LEADER_PENDING or time.monotonic() > deadline_s:
                raise KafkaUnavailable(f"Kafka does not answer: {error.args[0].str()}") from error
            time.sleep(0.05)


def consumer(kafka: KafkaSettings, group_suffix: str, options: Mapping[str, Any] | None = None) -> Consumer:
    config = {
        "group.id": f"{kafka.group}-{group_suffix}",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
        "fetch.error.backoff.ms": 100,
        "queued.max.messages.kbytes": 16_384,
        "log_level": 3,
    }
    return Consumer(kafka.client_config() | config | dict(options or {}))


def take(source: Consumer, most: int, timeout_s: float) -> list[Message]:
    """Returns as soon as there is anything; `consume` alone would wait for a full batch."""
    first = source.poll(timeout_s)
    return [] if first is None else [first, *source.consume(most - 1, 0)]


class TopicReader:
    def __init__(self, kafka: KafkaSettings, positions: Mapping[Partition, int], lazily: bool = False) -> None:
        """A lazy reader lets messages gather for a moment, which spares the broker a fetch for each."""
        self._consumer = consumer(kafka, "reader", {"fetch.min.bytes": 2**18 if lazily else 1})
        self.seek(positions)

    def seek(self, positions: Mapping[Partition, int]) -> None:
        self._positions = dict(positions)
        self._consumer.assign([TopicPartition(*at, offset or OFFSET_BEGINNING) for at, offset in positions.items()])

    def positions(self) -> dict[Partition, int]:
        """The next offsets. They pass the markers of transactions, which are never delivered."""
        asked = self._consumer.position([TopicPartition(*partition) for partition in self._positions])
        self._positions |= {(at.topic, at.partition): at.offset for at in asked if at.offset >= 0}
        return dict(self._positions)

    def has_reached(self, ends: Mapping[Partition, int]) -> bool:
        positions = self.positions()
        return all(positions[partition] >= end for partition, end in ends.items())

    def read(self, timeout_s: float, most: int = 10_000) -> list[Message]:
        """librdkafka reports, and recovers from, lost connections by itself."""
        return [message for message in take(self._consumer, most, timeout_s) if message.error() is None]

    def close(self) -> None:
        self._consumer.close()


def read_to_end(kafka: KafkaSettings, topic: str) -> Iterator[list[Message]]:
    offsets = Offsets(kafka, topic)
    reader, ends = TopicReader(kafka, offsets.starts()), offsets.ends()
    try:
        while not reader.has_reached(ends):
            yield reader.read(0.1)
    finally:
        reader.close()


def value_of(message: Message) -> bytes:
    """For topics that only nextread writes, and where every message has a value."""
    return cast(bytes, message.value())
