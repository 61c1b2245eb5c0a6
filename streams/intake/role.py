"""The intake's loop: fetch, screen, merge, and write."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from threading import Event as Flag

import msgspec
from msgspec.structs import replace

from messages.dead_letters import dead_letter
from messages.events import Article, Event, Forget, Pageview, ReaderEvent, Withdrawal
from messages.page_events import PageEvent, Skip
from messages.parsing.layout import PageviewLayout
from messages.parsing.parser import to_json
from messages.parsing.settings import InputSettings
from messages.parsing.values import Rejected
from messages.topics import BASED_ON_HEADER, HTTP_HEADER, REPLAY_HEADER
from streams.intake.admission import ReaderAdmission
from streams.intake.guards import DeletionGuard, PatchGuard
from streams.intake.identities import Identities
from streams.intake.inputs import Inputs
from streams.intake.merge import Merge
from streams.intake.pacing import Pacing
from streams.intake.pages import PageResolver
from streams.intake.recovery import Checkpoint, Recovery
from streams.intake.screening import Screening
from streams.kafka import journal
from streams.kafka.accepted import CHECKPOINT, AcceptedReader, AcceptedWriter
from streams.kafka.clients import FencedProducer, KafkaSettings, Producer
from streams.kafka.journal import Origin
from streams.kafka.offsets import Offsets, Partition
from streams.status.heartbeat import Heartbeat
from streams.status.roles import IntakeStatus

# An entry costs the broker and each worker about a millisecond, however little it holds.
_BETWEEN_ENTRIES_S = 0.004
_COMMIT_EVERY_S = 5.0
_COMMIT_WHEN_IDLE_S = 3600.0  # Kafka forgets a transactional id that has not been used for a week


type _Outcome = Event | PageEvent | Skip | bytes | None  # bytes are a dead letter
_OF_READERS = ReaderEvent | Forget
_OF_PAGES = Pageview | PageEvent


class _Item(msgspec.Struct, gc=False):
    origin: Origin
    outcome: _Outcome = None
    based_on: int | None = None


class Intake:
    def __init__(self, kafka: KafkaSettings, settings: InputSettings) -> None:
        self._kafka = kafka
        self._producer = FencedProducer(kafka, "intake")
        self._dead_letters = Producer(kafka, linger_ms=0)  # outside the transaction, whose abort would hide them
        self._writer = AcceptedWriter(kafka, self._producer)
        self._journal = Offsets(kafka, kafka.topics.journal, uncommitted=True)
        self._pacing = Pacing(time.monotonic())
        self._inputs = Inputs(kafka, self._pacing.pace)
        recovered = Recovery(kafka, settings, self._producer).run(self._inputs.group_offsets)
        accepted = self._accepted = AcceptedReader(kafka)
        self._pages = PageResolver(bool(PageviewLayout(settings).of_pings))
        self._screening = Screening(kafka.topics, settings, accepted.aliases())
        self._deletion_guard = DeletionGuard(accepted.deletions())
        for event in recovered.ahead:
            self._deletion_guard.admits(event, 0)
        self._readers = ReaderAdmission(Identities(accepted.merges()), self._deletion_guard)
        self._handled = self._inputs.follow(recovered.input_offsets)
        self._patch_guard = PatchGuard(self._position(kafka.topics.articles))
        self._merge: Merge[_Item] = Merge()
        self._deletions: deque[tuple[dict[Partition, int], list[_Item]]] = deque()  # each after these input offsets
        self._journalled: dict[Partition, int] = {}
        self._committed: dict[Partition, int] = {}
        self._committed_s = self._rested_at_s = 0.0
        self._counts: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        self._status = IntakeStatus()

    def run(self, stop: Flag) -> None:
        self._write([])
        self._commit()
        with Heartbeat(self._kafka, "intake", lambda: self._status) as heartbeat:
            while not stop.is_set():
                time.sleep(max(self._rested_at_s - time.monotonic(), 0))
                self._fetch()
                waited_for = [at for at in self._inputs.unfinished() if at[0] != self._kafka.topics.deletions]
                self._write(self._merge.release(waited_for, time.monotonic()))
                self._write_deletions()
                self._keep_house()
                heartbeat.note_progress()
            self._commit()
        self._inputs.close()

    def _fetch(self) -> None:
        messages, passed = self._inputs.fetch()
        fetched_s, over_http, awaited = time.monotonic(), 0, 0
        wall_ms, deletions_topic = time.time_ns() // 1_000_000, self._kafka.topics.deletions
        deletions: list[_Item] = []
        outcome: _Outcome
        for message in messages:
            origin = Origin((message.topic(), message.partition()), message.offset(), message.timestamp()[1])
            headers = dict(message.headers() or ())
            if HTTP_HEADER in headers:
                over_http += 1
            elif origin.partition[0] == self._kafka.topics.pageviews:
                awaited += 1
            try:
                outcome = self._screening.event_in(message, headers, wall_ms)
            except Rejected as reason:
                outcome = dead_letter(message.value(), *origin.partition, origin.offset, str(reason))
            based_on = headers.get(BASED_ON_HEADER)
            item = _Item(origin, outcome, int.from_bytes(based_on) if based_on else None)
            if origin.partition[0] == deletions_topic:
                deletions.append(item)
            else:
                event_ms = getattr(outcome, "timestamp_ms", 0)
                self._merge.add(origin.partition, origin.arrival_ms, event_ms, headers.get(REPLAY_HEADER), item)
        if messages:
            self._rested_at_s = fetched_s + _BETWEEN_ENTRIES_S
        if self._pacing.note(over_http, awaited, fetched_s):
            self._inputs.change_pace(self._pacing.pace)
        for partition, offset in passed.items():
            if partition[0] != deletions_topic:
                self._merge.add(partition, 0, 0, None, _Item(Origin(partition, offset - 1, 0)))
        if deletions:
            self._handled |= self._inputs.follow()
            ends = {at: end for at, end in self._inputs.ends().items() if at[0] in self._kafka.topics.of_readers}
            self._deletions.append((ends, deletions))
        if aliases := self._screening.take_changed_aliases():
            for key, article_id in aliases.items():
                self._writer.put_alias(key, article_id)
            self._producer.commit()  # the journal could not bring them back

    def _write_deletions(self) -> None:
        """A deletion follows all that Kafka had of readers when it was fetched, whatever the producers' clocks say."""
        while self._deletions and all(self._handled.get(at, 0) >= end for at, end in self._deletions[0][0].items()):
            self._write(self._deletions.popleft()[1])

    def _write(self, items: list[_Item]) -> None:
        """The entry vouches for its input messages, so it goes after their dead letters and their accepted values."""
        topics, wall_ms = self._kafka.topics, time.time_ns() // 1_000_000
        events: list[Event] = []
        origins: list[Origin] = []
        self._pages.prepare_for((item.outcome for item in items), self._accepted_so_far)
        for item in items:
            self._handled[item.origin.partition] = item.origin.offset + 1
            if admitted := self._admitted(item, wall_ms):
                events += admitted
                # Only the last of a message's events vouches for it.
                origins += [replace(item.origin, offset=item.origin.offset - 1) for _ in admitted[1:]]
                origins.append(item.origin)
        if not (moved := dict(self._handled.items() - self._journalled.items())):
            return
        self._dead_letters.flush()
        if any(topic not in topics.of_readers for topic, _ in moved):
            self._writer.put_events(event for event in events if type(event) is not Pageview)
            self._writer.put_position(self._position(topics.articles))
            self._producer.flush()
        position = self._position(*topics.lagging)
        journal.append(self._producer, self._kafka, events, position, origins, moved)
        if any(topic in (topics.merges, topics.deletions) for topic, _ in moved):
            self._producer.flush()  # a deletion that is read again after a crash must find the ids still merged
            self._writer.put_merges(events)
        self._journalled |= moved
        self._counts["accepted"] += len(events)

    def _admitted(self, item: _Item, wall_ms: int) -> list[Event]:
        outcome = item.outcome
        if isinstance(outcome, _OF_PAGES):
            outcome = self._pages.pageview(outcome)
        if isinstance(outcome, _OF_READERS):
            try:
                return self._readers.admitted(outcome, wall_ms)
            except Rejected as reason:
                outcome = dead_letter(to_json(outcome), *item.origin.partition, item.origin.offset, str(reason))
        if isinstance(outcome, bytes):
            self._dead_letters.send(self._kafka.topics.dead_letters, outcome)
            self._counts["dead_letters"] += 1
            return []
        if isinstance(outcome, Article | Withdrawal):
            position = self._position(self._kafka.topics.articles)
            if not self._patch_guard.admits(outcome.article_id, item.based_on, position):
                return []
            self._pages.note(outcome)
        if isinstance(outcome, Skip):
            self._skipped[outcome.value] += 1
            return []
        return [outcome] if outcome else []

    def _accepted_so_far(self) -> Iterator[list[Event]]:
        self._producer.commit()  # or a large archive would outlast the transaction
        return self._accepted.rules_and_articles()

    def _position(self, *topics: str) -> int:
        return sum(offset for (topic, _), offset in self._handled.items() if topic in topics)

    def _keep_house(self) -> None:
        unused, problems = self._screening.unused_fields(), self._inputs.problems()
        self._status = IntakeStatus(
            skipped=dict(self._skipped), unused_fields=unused, problems=problems, **self._counts
        )
        waited_s = time.monotonic() - self._committed_s
        if waited_s > (_COMMIT_WHEN_IDLE_S if self._journalled == self._committed else _COMMIT_EVERY_S):
            self._commit()
        if self._inputs.is_due_to_look():
            self._handled |= self._inputs.follow()

    def _commit(self) -> None:
        self._producer.flush()
        [end] = self._journal.ends().values()
        self._writer.put_note(CHECKPOINT, Checkpoint(self._journal.identity, end, self._journalled))
        self._producer.commit()
        self._inputs.commit(self._journalled)
        self._committed, self._committed_s = dict(self._journalled), time.monotonic()
        self._deletion_guard.expire(time.time_ns() // 1_000_000)
