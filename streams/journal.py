"""The journal: every accepted event, in one order, in batches.

Every worker and the trainer fold the same journal, so they hold the same signals without talking to each other.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, cast

import msgspec
from confluent_kafka import Message, TopicCollection
from confluent_kafka.admin import AdminClient

from messages.errors import UserError
from messages.events import Event, Pageview
from messages.parsing import Parser, Rejected
from streams.kafka import KafkaSettings, Producer
from streams.reading import Offsets, TopicReader, read_to_end, value_of

FORMAT_VERSION = 1  # the first byte of every entry
_MOST_EVENTS = 1024
_MOST_BYTES = 950_000
_ENOUGH_EVENTS = 1024
_ARRIVALS_HEADER = "arrivals-ms"

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[int, list[Event]]).decode


class Entry(NamedTuple):
    offset: int
    position: int  # the sum of the input offsets that the journal holds up to here; 0 if the entry does not say
    events: list[Event]
    message: Message

    def arrivals_ms(self) -> Sequence[int]:
        """By the wall clock, when each event reached Kafka."""
        packed = dict(self.message.headers() or ()).get(_ARRIVALS_HEADER)
        return array("q", cast(bytes, packed)) if packed else [self.message.timestamp()[1]] * len(self.events)


def append(
    producer: Producer,
    kafka: KafkaSettings,
    events: Sequence[Event],
    position: int = 0,
    arrivals_ms: Sequence[int] = (),
) -> None:
    value = None if len(events) > _MOST_EVENTS else bytes([FORMAT_VERSION]) + _encode((position, events))
    if value and (len(value) <= _MOST_BYTES or len(events) == 1):
        headers = {_ARRIVALS_HEADER: array("q", arrivals_ms).tobytes()}
        producer.send(kafka.topics.journal, value, partition=0, headers=headers)
    else:
        half = len(events) // 2
        append(producer, kafka, events[:half], max(position - (len(events) - half), 0), arrivals_ms[:half])
        append(producer, kafka, events[half:], position, arrivals_ms[half:])


def journal_identity(kafka: KafkaSettings) -> str:
    """Differs for another cluster, or a topic made anew, where saved offsets would mean something else."""
    admin = AdminClient(kafka.client_config())
    topic = admin.describe_topics(TopicCollection([kafka.topics.journal]))[kafka.topics.journal].result().topic_id
    return f"{topic.get_most_significant_bits() % 2**64:016x}"


def without_readers(events: list[Event], user_ids: set[str]) -> list[Event]:
    return [event for event in events if type(event) is not Pageview or event.user_id not in user_ids]


class JournalReader:
    def __init__(self, kafka: KafkaSettings, offset: int, lazily: bool = False) -> None:
        self._kafka = kafka
        self._partition = kafka.topics.journal, 0
        self._offsets = Offsets(kafka, kafka.topics.journal)
        self._reader = TopicReader(kafka, {self._partition: offset}, lazily)

    def seek(self, offset: int) -> None:
        self._reader.seek({self._partition: offset})

    def read_to_end(self) -> Iterator[list[Event]]:
        ends = self._offsets.ends()
        while self._offsets.starts() != ends and not self._reader.has_reached(ends):
            yield [event for entry in self.read(0.1) for event in entry.events]

    def end(self) -> int:
        return self._offsets.ends()[self._partition]

    def last_kept_end(self) -> int:
        """The end, or 0 if retention has left nothing to read."""
        end = self.end()
        return end if end > self._offsets.starts()[self._partition] else 0

    def read(self, timeout_s: float) -> list[Entry]:
        entries: list[Entry] = []
        events = 0
        while events < _ENOUGH_EVENTS and (messages := self._reader.read(0 if entries else timeout_s, most=4)):
            for message in messages:
                value = value_of(message)
                if value[0] != FORMAT_VERSION:
                    raise UserError(
                        f"The journal has format {value[0]}, which a newer nextread wrote: upgrade this one"
                    )
                position, decoded = _decode(memoryview(value)[1:])
                entries.append(Entry(cast(int, message.offset()), position, decoded, message))
                events += len(entries[-1].events) + 1
        return entries

    def expired_articles(self, offset: int, parser: Parser) -> Iterator[list[Event]]:
        """All articles and rules, if retention has taken entries from `offset` on. Their own topics keep them."""
        if self._offsets.starts()[self._partition] <= offset:
            return
        for topic, parse in ((self._kafka.topics.articles, parser.article), (self._kafka.topics.rules, parser.rule)):
            for messages in read_to_end(self._kafka, topic):
                events: list[Event] = []
                for message in messages:
                    with suppress(Rejected):  # the intake has reported it
                        events.append(parse(message.key(), message.value()))
                yield events

    def deleted_readers(self, parser: Parser) -> set[str]:
        """All whose deletion Kafka still has, wherever it stands in the journal."""
        user_ids = set()
        for message in chain.from_iterable(read_to_end(self._kafka, self._kafka.topics.deletions)):
            with suppress(Rejected):
                user_ids.add(parser.deletion(message.value()).user_id)
        return user_ids

    def close(self) -> None:
        self._reader.close()
