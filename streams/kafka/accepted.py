"""The compacted topic of what has been accepted and must outlast the journal.

The public topics hold whatever was sent, and their compaction would keep a rejected value in place of a good one.
"""

import logging
import secrets
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, cast

import msgspec
from confluent_kafka import Message

from messages.deletions import Deletions
from messages.errors import UserError
from messages.events import Article, Event, Forget, Merge, Rule, RuleRemoval, Withdrawal, stable_key
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.offsets import Offsets, Partition
from streams.kafka.reading import Pace, TopicReader, read_between, value_of

log = logging.getLogger(__name__)

FORMAT_VERSION = 1  # the first byte of every value
PARTITIONS = CATALOGUE, LOOKUPS, NOTES = range(3)
CHECKPOINT = "intake"  # the note without which the other two partitions are not yet whole
POSITION_KEY = b"position"  # in the catalogue: the sum of the offsets of `articles` that it holds up to there
_ARTICLE, _RULE, _DELETED, _ALIAS, _MERGED = b"article:", b"rule:", b"deleted:", b"alias:", b"merged:"
_SECRET = "secret "

Edit = Article | Withdrawal | Rule | RuleRemoval
_encode = msgspec.msgpack.Encoder().encode


def decoded(message: Message, kind: Any) -> Any:
    value = value_of(message)
    if value[0] != FORMAT_VERSION:
        raise UserError(f"The topic {message.topic()} has format {value[0]}, which a newer nextread wrote")
    return msgspec.msgpack.decode(memoryview(value)[1:], type=kind)


class AcceptedWriter:
    def __init__(self, kafka: KafkaSettings, producer: Producer) -> None:
        self._topic = kafka.accepted_topic
        self._producer = producer

    def put_events(self, events: Iterable[Event]) -> None:
        """A removal is a value too: Kafka drops tombstones after a day, and a reader that was away would miss them."""
        for event in events:
            if isinstance(event, Article | Withdrawal):
                self._put(CATALOGUE, _ARTICLE + event.article_id.encode(), event)
            elif isinstance(event, Rule | RuleRemoval):
                self._put(CATALOGUE, _RULE + event.rule_id.encode(), event)
            elif isinstance(event, Forget):
                self._put(LOOKUPS, _DELETED + stable_key(event.user_id).to_bytes(8), event.until_ms)

    def put_merges(self, events: Iterable[Event]) -> None:
        """A deletion ends a merge."""
        for event in events:
            if isinstance(event, Merge):
                self._put(LOOKUPS, _MERGED + stable_key(event.from_id).to_bytes(8), (event.from_id, event.user_id))
            elif isinstance(event, Forget):
                self._put(LOOKUPS, _MERGED + stable_key(event.user_id).to_bytes(8), None)

    def put_position(self, position: int) -> None:
        self._put(CATALOGUE, POSITION_KEY, position)

    def put_alias(self, key: bytes, article_id: str | None) -> None:
        self.put_lookup(_ALIAS + key, article_id)

    def put_lookup(self, key: bytes, value: object) -> None:
        self._put(LOOKUPS, key, value)

    def drop_lookup(self, key: bytes) -> None:
        self._producer.send(self._topic, None, key, partition=LOOKUPS)

    def put_note(self, name: str, value: object) -> None:
        self._put(NOTES, name.encode(), value)

    def _put(self, partition: int, key: bytes, value: object) -> None:
        self._producer.send(self._topic, bytes([FORMAT_VERSION]) + _encode(value), key, partition=partition)


def write_note(kafka: KafkaSettings, name: str, value: object) -> None:
    """Outside any transaction. It returns once Kafka has the note."""
    producer = Producer(kafka, linger_ms=0)
    AcceptedWriter(kafka, producer).put_note(name, value)
    producer.flush()


class AcceptedReader:
    """Like the journal, all but the notes is read uncommitted: the next intake writes an aborted part again."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self.catalogue: Partition = kafka.accepted_topic, CATALOGUE
        self._kafka = kafka
        self._written = Offsets(kafka, kafka.accepted_topic, uncommitted=True)

    def notes[Value](self, prefix: str, kind: type[Value]) -> dict[str, Value]:
        ends = Offsets(self._kafka, self._kafka.accepted_topic).ends()
        latest = {_key(message).decode(): message for message in self._read(NOTES, ends)}
        return {name: decoded(message, kind) for name, message in latest.items() if name.startswith(prefix)}

    def first_value(self, name: str, value: int) -> int:
        """What was noted under this name before, or else this value from now on."""
        if (noted := self.notes(name, int).get(name)) is not None:
            return noted
        write_note(self._kafka, name, value)
        return value

    def secret(self) -> str:
        """The first that any node has noted, so nodes that start at the same moment agree on it."""
        partition = self._kafka.accepted_topic, NOTES
        while True:
            for messages in read_between(self._kafka, {}, {partition: self._written.ends()[partition]}, True):
                if noted := [message for message in messages if _key(message).startswith(_SECRET.encode())]:
                    return cast(str, decoded(noted[0], str))
            write_note(self._kafka, _SECRET + secrets.token_hex(8), secrets.token_hex(32))

    def wait_until_whole(self) -> None:
        while CHECKPOINT not in self.notes(CHECKPOINT, dict):
            log.warning("Waiting for the intake to fill the topic %s", self._kafka.accepted_topic)
            time.sleep(1)

    def catalogue_end(self) -> dict[Partition, int]:
        return {self.catalogue: self._written.ends()[self.catalogue]}

    def catalogue_reader(self, pace: Pace = Pace.FOLLOWING) -> TopicReader:
        return TopicReader(self._kafka, {self.catalogue: 0}, pace, uncommitted=True)

    def rules_and_articles(self) -> Iterator[list[Event]]:
        """Once each, with the withdrawals. The rules come first, so that no article is ever without its block."""
        ends, rules, latest = self._written.ends(), {}, {}
        for message in self._read(CATALOGUE, ends):
            latest[key := _key(message)] = cast(int, message.offset())
            if key.startswith(_RULE):
                rules[key] = decoded(message, Edit)
        yield [rule for rule in rules.values() if isinstance(rule, Rule)]
        for messages in read_between(self._kafka, {}, {self.catalogue: ends[self.catalogue]}, uncommitted=True):
            # A later value than the first pass saw may have replaced that one by compaction.
            current = [m for m in messages if cast(int, m.offset()) >= latest.get(_key(m), 0)]
            yield [decoded(message, Edit) for message in current if _key(message).startswith(_ARTICLE)]

    def deletions(self) -> Deletions:
        return Deletions({int.from_bytes(key): until_ms for key, until_ms in self.lookups(_DELETED, int).items()})

    def merges(self) -> dict[str, str]:
        """What each merged id was merged into."""
        return dict(self.lookups(_MERGED, tuple[str, str] | None).values())

    def aliases(self) -> dict[bytes, str]:
        """The ids of the articles that were sent under a key that does not give their id away."""
        return self.lookups(_ALIAS, str | None)

    def lookups(self, prefix: bytes, kind: Any) -> dict[bytes, Any]:
        found = {}
        for message in self._read(LOOKUPS, self._written.ends()):
            if (key := _key(message)).startswith(prefix):
                found[key.removeprefix(prefix)] = None if message.value() is None else decoded(message, kind)
        return {key: value for key, value in found.items() if value is not None}

    def _read(self, number: int, ends: dict[Partition, int]) -> Iterator[Message]:
        partition = self._kafka.accepted_topic, number
        return chain.from_iterable(read_between(self._kafka, {}, {partition: ends[partition]}, number != NOTES))


def _key(message: Message) -> bytes:
    return cast(bytes, message.key())
