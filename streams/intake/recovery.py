"""Where the last intake stopped, and the mending of what it left undone."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from messages.events import Event, Forget, ReaderEvent
from messages.parsing.pageviews import MAX_AHEAD_MS
from messages.parsing.settings import InputSettings
from messages.parsing.values import Rejected
from streams.intake.screening import Screening
from streams.kafka import journal
from streams.kafka.accepted import CHECKPOINT, AcceptedReader, AcceptedWriter, Edit
from streams.kafka.clients import FencedProducer, KafkaSettings
from streams.kafka.journal import Entry, JournalReader
from streams.kafka.offsets import Partition
from streams.kafka.reading import read_between

_COMMIT_EVERY_S = 5.0


class Checkpoint(msgspec.Struct):
    journal: str
    journal_offset: int  # the accepted topic holds the edits of the entries before it, committed
    input_offsets: dict[Partition, int]


class Recovered(NamedTuple):
    input_offsets: dict[Partition, int]
    ahead: list[ReaderEvent]  # those whose time is still to come


class Recovery:
    def __init__(self, kafka: KafkaSettings, settings: InputSettings, producer: FencedProducer) -> None:
        self._kafka = kafka
        self._settings = settings
        self._producer = producer
        self._accepted = AcceptedReader(kafka)
        self._writer = AcceptedWriter(kafka, producer)
        self._committed_s = time.monotonic()

    def run(self, group_offsets: Callable[[], dict[Partition, int]]) -> Recovered:
        """Without a checkpoint the accepted topic is new, and is filled from what the other topics still hold."""
        wall_ms, checkpoint = time.time_ns() // 1_000_000, self._accepted.notes(CHECKPOINT, Checkpoint).get(CHECKPOINT)
        offsets = checkpoint.input_offsets if checkpoint else group_offsets()
        if not checkpoint:
            self._accept_what_was_sent(offsets, wall_ms)
        ahead: list[ReaderEvent] = []
        with closing(JournalReader(self._kafka, 0)) as reader:
            is_known = checkpoint is not None and checkpoint.journal == reader.identity
            mend_from = checkpoint.journal_offset if checkpoint and is_known else 0
            reader.seek(max(min(mend_from, reader.offset_at(wall_ms - MAX_AHEAD_MS)), reader.offset))
            for entry in reader.read_to_end():
                ahead += [e for e in entry.events if isinstance(e, ReaderEvent) and e.timestamp_ms > wall_ms]
                if entry.offset >= mend_from:
                    self._writer.put_events(_with_dated_deletions(entry))
                    self._writer.put_merges(entry.events)
                    offsets |= entry.input_offsets()
                    is_known |= bool(entry.position)
                    self._commit_if_due()
        self._producer.commit()
        if not is_known:  # a journal begins with all that editors have decided
            for events in filter(None, self._accepted.rules_and_articles()):
                journal.append(self._producer, self._kafka, events)
                self._commit_if_due()
        return Recovered(offsets, ahead)

    def _accept_what_was_sent(self, offsets: Mapping[Partition, int], wall_ms: int) -> None:
        topics = self._kafka.topics
        screening = Screening(topics, self._settings, {})
        ends = {at: offset for at, offset in offsets.items() if at[0] in (topics.articles, topics.rules)}
        message: Any
        for message in chain.from_iterable(read_between(self._kafka, {}, ends)):
            with suppress(Rejected):
                if isinstance(event := screening.event_in(message, dict(message.headers() or ()), wall_ms), Edit):
                    self._writer.put_events([event])
            for key, article_id in screening.take_changed_aliases().items():
                self._writer.put_alias(key, article_id)
            self._commit_if_due()

    def _commit_if_due(self) -> None:
        if time.monotonic() - self._committed_s > _COMMIT_EVERY_S:
            self._producer.commit()
            self._committed_s = time.monotonic()


def _with_dated_deletions(entry: Entry) -> Iterator[Event]:
    for event in entry.events:
        yield Forget(event.user_id, until_ms=event.until_ms or entry.written_ms) if type(event) is Forget else event
