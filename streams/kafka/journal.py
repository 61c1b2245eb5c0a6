"""The journal: every accepted event, in one order, in batches.

Every worker and the trainer fold the same journal, so they hold the same signals without talking to each other.

Its writers use transactions only to be fenced. An entry counts once Kafka has it, committed or not, so readers never
wait for a commit, and the next intake goes on from the input offsets in the last entry.
"""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import msgspec
from confluent_kafka import Message

from messages.errors import UserError
from messages.events import Event
from streams.kafka.accepted import AcceptedReader
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.offsets import Offsets, Partition
from streams.kafka.reading import Pace, TopicReader, value_of

FORMAT_VERSION = 2  # the first byte of every entry. Format 1 has fewer kinds of event
_MOST_EVENTS = 1024
_MOST_BYTES = 950_000
_ENOUGH_EVENTS = 1024
_ARRIVALS_HEADER = "arrivals-ms"
_INPUTS_HEADER = "input-offsets"

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[int, list[Event]]).decode
_decode_offsets = msgspec.msgpack.Decoder(dict[Partition, int]).decode


class Origin(msgspec.Struct, gc=False):
    partition: Partition
    offset: int
    arrival_ms: int


class Entry(NamedTuple):
    offset: int
    position: int  # the sum of the input offsets that the journal holds up to here; 0 if the entry does not say
    events: list[Event]
    written_ms: int = 0
    headers: Mapping[str, bytes] = {}

    def arrivals_ms(self) -> Sequence[int]:
        """By the wall clock, when each event reached Kafka."""
        packed = self.headers.get(_ARRIVALS_HEADER)
        return array("q", packed) if packed else [self.written_ms] * len(self.events)

    def input_offsets(self) -> dict[Partition, int]:
        """Where to go on from, in the partitions that have moved since the entry before."""
        return _decode_offsets(self.headers[_INPUTS_HEADER]) if _INPUTS_HEADER in self.headers else {}


def append(
    producer: Producer,
    kafka: KafkaSettings,
    events: Sequence[Event],
    position: int = 0,
    origins: Sequence[Origin] = (),
    offsets: Mapping[Partition, int] = {},
) -> None:
    """`origins` are those of the events. `offsets` also pass the input messages that gave none."""
    value = None if len(events) > _MOST_EVENTS else bytes([FORMAT_VERSION]) + _encode((position, events))
    if value and (len(value) <= _MOST_BYTES or len(events) == 1):
        arrivals = array("q", [origin.arrival_ms for origin in origins]).tobytes()
        headers = {_ARRIVALS_HEADER: arrivals, _INPUTS_HEADER: _encode(offsets)}
        producer.send(kafka.topics.journal, value, partition=0, headers=headers)
    else:
        half = len(events) // 2
        passed = {origin.partition: origin.offset + 1 for origin in origins[:half]}
        append(producer, kafka, events[:half], max(position - (len(events) - half), 0), origins[:half], passed)
        append(producer, kafka, events[half:], position, origins[half:], offsets)


class JournalReader:
    """It never skips an entry: if retention overtakes it, it raises `OffsetGone`."""

    def __init__(self, kafka: KafkaSettings, offset: int, pace: Pace = Pace.BRIEF) -> None:
        """If the journal does not hold `offset`, it begins with the oldest entry."""
        self._kafka = kafka
        self._partition = kafka.topics.journal, 0
        self._offsets = Offsets(kafka, kafka.topics.journal, uncommitted=True, may_grow=False)
        self.identity = self._offsets.identity
        start = self.start()
        self.offset = offset if start <= offset <= self.end() else start  # of the next entry
        self._reader = TopicReader(kafka, {self._partition: self.offset}, pace, uncommitted=True, may_skip=False)

    def seek(self, offset: int) -> None:
        if offset != self.offset:
            self.offset = offset
            self._reader.seek({self._partition: offset})

    def start(self) -> int:
        return self._offsets.starts()[self._partition]

    def end(self) -> int:
        return self._offsets.ends()[self._partition]

    def offset_at(self, wall_ms: int) -> int:
        return self._offsets.since(wall_ms)[self._partition]

    def expired_edits(self) -> Iterator[list[Event]]:
        """For a reader that has no state: the rules and articles, if retention has taken the journal's beginning."""
        if self.offset:
            accepted = AcceptedReader(self._kafka)
            accepted.wait_until_whole()
            yield from accepted.rules_and_articles()

    def read_to_end(self) -> Iterator[Entry]:
        end = self.end()
        while self.offset < end:
            yield from self.read(0.1)

    def read(self, timeout_s: float) -> list[Entry]:
        """The marker of a transaction at the journal's end comes as an entry without events."""
        entries: list[Entry] = []
        events = 0
        while events < _ENOUGH_EVENTS and (messages := self._reader.read(0 if entries else timeout_s, most=4)):
            for message in messages:
                entries.append(_entry(message))
                events += len(entries[-1].events) + 1
        passed, self.offset = (
            entries[-1].offset + 1 if entries else self.offset,
            self._reader.positions[self._partition],
        )
        return entries if self.offset <= passed else [*entries, Entry(self.offset - 1, 0, [])]

    def close(self) -> None:
        self._reader.close()


def _entry(message: Message) -> Entry:
    value = value_of(message)
    if value[0] > FORMAT_VERSION:
        raise UserError(f"The journal has format {value[0]}, which a newer nextread wrote: upgrade this one")
    position, events = _decode(memoryview(value)[1:])
    headers = cast(dict[str, bytes], dict(message.headers() or ()))
    return Entry(cast(int, message.offset()), position, events, message.timestamp()[1], headers)


def position_after(entries: Sequence[Entry], before: int) -> int:
    return next((entry.position for entry in reversed(entries) if entry.position), before)
