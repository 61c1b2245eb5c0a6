"""What follows for the whole service from the statuses of its roles."""

import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

import msgspec
from confluent_kafka import Message

from messages.parsing.unused import UnusedFields
from messages.problems import Problem
from streams.kafka.clients import KafkaSettings
from streams.kafka.offsets import Offsets, Partition
from streams.kafka.reading import Pace, TopicReader, read_between
from streams.status.roles import (
    EmbedderStatus,
    FeedsStatus,
    FeedStatus,
    InputStatus,
    IntakeStatus,
    MonitorStatus,
    NodeStatus,
    RoleStatus,
    Status,
    TrainerStatus,
    WebStatus,
    WorkerStatus,
)
from streams.worker.progress import slowest_shard

FRESH_MS = 5000
FIGURES_KEY = b"figures"  # the monitor's series: far larger than a status, so only decoded on demand
BACKGROUND_ROLES: dict[str, type[RoleStatus]] = {
    "embedder": EmbedderStatus,
    "trainer": TrainerStatus,
    "monitor": MonitorStatus,
}
_SKIP_AHEAD_AFTER_MS = 300_000
_LOOKED_BACK = (1000, 30_000, 1_000_000)  # messages; the last is about the day that the topic holds

_decode = msgspec.json.Decoder(Status).decode


class Summary(msgspec.Struct):
    ready: bool
    lag: int
    trainer_lag: int | None  # None while the trainer does not report
    up_to_date: bool  # neither lags, and every worker has the version that should be live
    model_version: int | None
    workers: int
    lists: int
    empty_lists: int
    dead_letters: int
    skipped: dict[str, int]
    unused_fields: dict[str, UnusedFields]
    refused: dict[str, int]
    feeds: list[FeedStatus]
    widget: dict[str, int]
    online: dict[str, Any] | None
    problems: list[Problem]


class StatusBoard:
    def __init__(self, kafka: KafkaSettings, timeout_s: float = 30) -> None:
        self._kafka = kafka
        self._timeout_s = timeout_s
        self._inputs = Offsets(kafka, *kafka.topics.lagging, timeout_s=timeout_s)
        self._histories = Offsets(kafka, kafka.topics.histories, timeout_s=timeout_s)
        self._own = Offsets(kafka, kafka.topics.status, timeout_s=timeout_s, may_grow=False)
        self._reader = TopicReader(kafka, {}, Pace.FOLLOWING)
        self._latest: dict[bytes, tuple[int, Status]] = {}
        self._refreshed_ms = 0
        self._saved: tuple[object, int] = None, 0
        self._unsearched: dict[Partition, int] = {}  # before this there may be later figures than those in hand
        self.figures_json: bytes | None = None

    def refresh(self) -> None:
        now_ms = time.time_ns() // 1_000_000
        if now_ms - self._refreshed_ms > _SKIP_AHEAD_AFTER_MS:
            self._reader.seek(self._own.since(now_ms - FRESH_MS))
            self._unsearched = dict(self._reader.positions)
        for messages in self._reader.read_until(self._own.ends(), self._timeout_s):
            self._take_in(messages)
        self._refreshed_ms = now_ms

    def rest(self) -> None:
        """Spares the broker its fetches until the next refresh."""
        if self._reader.positions:
            self._reader.seek({})
            self._refreshed_ms = 0

    def glance(self) -> None:
        """Between refreshes: takes in what has arrived, and asks Kafka nothing."""
        self._take_in(self._reader.read(0))

    def _take_in(self, messages: list[Message]) -> None:
        for message in messages:
            name, value = message.key() or b"", message.value()
            self._latest.pop(name, None)
            if name == FIGURES_KEY:
                self.figures_json, self._unsearched = value, {}
            elif value:
                self._latest[name] = message.timestamp()[1], _decode(value)

    def look_back_for_figures(self) -> None:
        """A monitor that has stopped left its last ones before the messages that `refresh` reads."""
        unsearched, self._unsearched = self._unsearched, {}
        for partition, end in unsearched.items():
            for start in (max(end - count, 0) for count in _LOOKED_BACK):
                batches = read_between(self._kafka, {partition: start}, {partition: end})
                if found := deque((m.value() for batch in batches for m in batch if m.key() == FIGURES_KEY), 1):
                    self.figures_json = found[0]
                    return

    def all[Kind: RoleStatus](self, kind: type[Kind], within_ms: int = FRESH_MS) -> list[Kind]:
        """Those that were live at the last refresh, most recently heard last."""
        stale_ms = self._refreshed_ms - within_ms
        return [status for sent_ms, status in self._latest.values() if sent_ms > stale_ms and isinstance(status, kind)]

    def one[Kind: RoleStatus](self, kind: type[Kind]) -> Kind | None:
        return next(reversed(self.all(kind)), None)

    def workers(self) -> list[WorkerStatus]:
        """In the order in which their claims to shards replace each other."""
        return sorted(self.all(WorkerStatus), key=lambda worker: worker.generation)

    def owners(self) -> list[WorkerStatus]:
        """The worker of each shard; none unless every shard has one."""
        owners = {shard: worker for worker in self.workers() for shard in worker.shards}
        return list(owners.values()) if owners and len(owners) == owners[min(owners)].shard_count else []

    def outage(self) -> Problem | None:
        """What keeps pageviews from getting their lists."""
        workers, intake = self.workers(), self.one(IntakeStatus)
        if not intake:
            return Problem("role_down", "The intake does not report")
        if not workers:
            return Problem("role_down", "No worker reports")
        shards = workers[-1].shard_count
        if missing := shards - len({shard for worker in workers for shard in worker.answering}):
            return Problem("role_down", f"{missing} of {shards} shards have no worker that is ready")
        reported = (problem for status in (intake, *workers) for problem in status.problems)
        return next((problem for problem in reported if problem.kind == "role_stuck"), None)

    def problems(self) -> list[Problem]:
        silent = [role for role, kind in BACKGROUND_ROLES.items() if not self.one(kind)]
        found = [self.outage(), *(problem for status in self.all(RoleStatus) for problem in status.problems)]
        if not self.one(FeedsStatus) and any(node.has_feeds for node in self.all(NodeStatus)):
            silent.append("feeds role")
        found += [Problem("role_down", f"The {role} does not report") for role in silent]
        return list(dict.fromkeys(filter(None, found)))

    def summary(self) -> Summary:
        self.refresh()
        ends, owners, workers = self._inputs.ends(), self.owners(), self.all(WorkerStatus)
        intake, embedder, monitor = self.one(IntakeStatus), self.one(EmbedderStatus), self.one(MonitorStatus)
        trainer, sent = self.one(TrainerStatus), sum(ends.values())
        lag = max(sent - (min(worker.position for worker in owners) if owners else self._saved_position()), 0)
        if embedder:
            articles = sum(end for (topic, _), end in ends.items() if topic == self._kafka.topics.articles)
            lag = max(lag, articles - embedder.position + embedder.pending)
        versions = [worker.model_version for worker in owners]
        version = None if None in versions else min(filter(None, versions), default=None)
        trainer_lag = max(sent - trainer.position, 0) if trainer else None
        ready = bool(owners) and not self.outage()
        return Summary(
            ready=ready,
            lag=lag,
            trainer_lag=trainer_lag,
            up_to_date=ready and lag == trainer_lag == 0 and trainer is not None and trainer.wanted in (None, version),
            model_version=version,
            workers=sum(bool(worker.shards) for worker in workers),
            lists=sum(worker.lists for worker in workers),
            empty_lists=sum(worker.empty_lists for worker in workers),
            dead_letters=intake.dead_letters if intake else 0,
            skipped=_summed(role.skipped for role in self.all(InputStatus)),
            unused_fields=self._unused_fields(),
            refused=_summed(web.refused for web in self.all(WebStatus)),
            feeds=(self.one(FeedsStatus) or FeedsStatus()).feeds,
            widget=_summed(web.widget for web in self.all(WebStatus)),
            online={"questions": monitor.questions, "recall@10": monitor.recall, "mrr@10": monitor.mrr}
            if monitor
            else None,
            problems=self.problems(),
        )

    def close(self) -> None:
        self._reader.close()

    def _unused_fields(self) -> dict[str, UnusedFields]:
        found: dict[str, UnusedFields] = {}
        for role in self.all(InputStatus):
            found |= {kind: found.get(kind, UnusedFields()) | own for kind, own in role.unused_fields.items()}
        return found

    def _saved_position(self) -> int:
        if (ends := self._histories.ends()) != self._saved[0]:
            self._saved = ends, slowest_shard(self._kafka, ends).position
        return self._saved[1]


def _summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter[str], counts), Counter[str]()))
