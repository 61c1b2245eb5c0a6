"""Reading topics from offsets that the caller keeps, with no consumer group to join."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from enum import Enum
from typing import Any, cast

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, Message, TopicPartition

from messages.errors import UserError
from streams.kafka.clients import AccessDenied, KafkaSettings, KafkaUnavailable
from streams.kafka.offsets import PATIENCE_S, Offsets, Partition


class OffsetGone(UserError):
    pass


class Pace(Enum):
    """How long the broker may hold a fetch, in ms, and for how many bytes it waits meanwhile.

    Even an empty fetch is work. But a seek, and the news of a partition's end, wait for the one under way.
    """

    SEEKING = 1, 1
    BRIEF = 100, 1
    FOLLOWING = 800, 1
    GATHERING = 3, 2**18
    GATHERING_LONG = 50, 2**18
    LAZY = 500, 2**18  # for a role that no list waits for

    @property
    def options(self) -> dict[str, int]:
        return dict(zip(("fetch.wait.max.ms", "fetch.min.bytes"), self.value, strict=True))


def consumer(kafka: KafkaSettings, group_suffix: str, options: Mapping[str, Any] | None = None) -> Consumer:
    config = {
        "group.id": f"{kafka.group}-{group_suffix}",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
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


def raise_if_lasting(error: KafkaError, topic: str | None) -> None:
    """librdkafka recovers from the other errors by itself."""
    if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        raise AccessDenied("Read", f"topic {topic}")
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise OffsetGone(f"Kafka has dropped messages of {topic} that this process had not yet read; it starts again")


class TopicReader:
    def __init__(
        self,
        kafka: KafkaSettings,
        positions: Mapping[Partition, int],
        pace: Pace = Pace.BRIEF,
        uncommitted: bool = False,
        may_skip: bool = True,
    ) -> None:
        """One that `may_skip` goes on from the oldest message if retention overtakes it."""
        options = {
            "isolation.level": "read_uncommitted" if uncommitted else "read_committed",
            "auto.offset.reset": "earliest" if may_skip else "error",
            "enable.partition.eof": True,
        }
        self._consumer = consumer(kafka, "reader", options | pace.options)
        self.seek(positions)

    def seek(self, positions: Mapping[Partition, int]) -> None:
        # The next offsets. They pass what is never delivered: markers of transactions, and compacted messages.
        self.positions = dict(positions)
        self._consumer.assign([TopicPartition(*at, offset or OFFSET_BEGINNING) for at, offset in positions.items()])

    def has_reached(self, ends: Mapping[Partition, int]) -> bool:
        """Partitions that have been added meanwhile are read from now on."""
        if added := ends.keys() - self.positions.keys():
            self.seek(self.positions | dict.fromkeys(added, 0))
        return all(self.positions[partition] >= end for partition, end in ends.items())

    def read(self, timeout_s: float, most: int = 10_000) -> list[Message]:
        messages: list[Message] = []
        message: Any
        for message in take(self._consumer, most, timeout_s):
            if (error := message.error()) is None:
                messages.append(message)
                self.positions[message.topic(), message.partition()] = message.offset() + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[message.topic(), message.partition()] = message.offset()
            else:
                raise_if_lasting(error, message.topic())
        return messages

    def read_until(self, ends: Mapping[Partition, int], timeout_s: float = PATIENCE_S) -> Iterator[list[Message]]:
        heard_s = time.monotonic()
        while not self.has_reached(ends):
            if messages := self.read(0.1):
                yield messages
                heard_s = time.monotonic()
            elif time.monotonic() - heard_s > timeout_s:
                raise KafkaUnavailable(f"Kafka does not deliver the topic {next(iter(ends))[0]}")

    def close(self) -> None:
        self._consumer.close()


def read_between(
    kafka: KafkaSettings, starts: Mapping[Partition, int], ends: Mapping[Partition, int], uncommitted: bool = False
) -> Iterator[list[Message]]:
    """It may give some later messages too."""
    if ends := {at: end for at, end in ends.items() if end > starts.get(at, 0)}:
        with closing(TopicReader(kafka, {at: starts.get(at, 0) for at in ends}, uncommitted=uncommitted)) as reader:
            yield from reader.read_until(ends)


def read_to_end(kafka: KafkaSettings, topic: str) -> Iterator[list[Message]]:
    return read_between(kafka, {}, Offsets(kafka, topic).ends())


def require_readable(kafka: KafkaSettings, topic: str) -> None:
    with closing(TopicReader(kafka, {(topic, 0): OFFSET_END})) as reader:
        reader.read(5)  # which ends at the first answer


def value_of(message: Message) -> bytes:
    """For topics that only nextread writes, and where every message has a value."""
    return cast(bytes, message.value())
