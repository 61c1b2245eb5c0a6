"""What each role says of itself on the status topic, and what follows from that for the whole service."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec

from messages.queries import Endpoint
from streams.kafka import DeliveryError, KafkaSettings, Producer
from streams.reading import Offsets, TopicReader

log = logging.getLogger(__name__)

FRESH_MS = 5000
FIGURES_KEY = b"figures"  # the monitor's series: far larger than a status, so only decoded on demand
_SKIP_AHEAD_AFTER_MS = 300_000
_LOOK_EVERY_S = 0.05
_SOONEST_REPEAT_S = 0.2
_LATEST_REPEAT_S = 1.0


class _Status(msgspec.Struct, tag=True):
    pass


class IntakeStatus(_Status):
    accepted: int = 0
    front_pages: int = 0
    dead_letters: int = 0


class WorkerStatus(_Status):
    shards: list[int]  # empty while it has none, or is taking some over
    offset: int  # journal entries before this one have their lists and histories safe in Kafka
    position: int
    model_version: int | None
    lists: int
    busy_s: float
    endpoint: Endpoint | None = None  # once it has caught up with the journal; holds a secret


class EmbedderStatus(_Status):
    position: int  # the sum of the offsets of `articles` that it has read
    pending: int
    announced: int | None


class TrainerStatus(_Status):
    pageviews: int  # taken in, with every training run that they called for


class MonitorStatus(_Status):
    offset: int
    questions: int
    recall: float | None
    mrr: float | None
    missing_lists: int


Status = IntakeStatus | WorkerStatus | EmbedderStatus | TrainerStatus | MonitorStatus
_Kind = TypeVar("_Kind", bound=_Status)
_decode = msgspec.json.Decoder(Status).decode


class Heartbeat:
    """Reports from a thread, so that a role that is busy for minutes does not look dead."""

    def __init__(self, kafka: KafkaSettings, name: str, status: Callable[[], Status]) -> None:
        self._topic = kafka.topics.status
        self._producer = Producer(kafka, linger_ms=0)
        self._name = name
        self._status = status
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(1)

    def _run(self) -> None:
        sent, sent_s = b"", 0.0
        while not self._stop.wait(_LOOK_EVERY_S):
            value = msgspec.json.encode(self._status())
            if time.monotonic() - sent_s >= (_LATEST_REPEAT_S if value == sent else _SOONEST_REPEAT_S):
                self._send(value)
                sent, sent_s = value, time.monotonic()
        self._send(None)

    def _send(self, value: bytes | None) -> None:
        with suppress(DeliveryError):  # the next one says it all again
            self._producer.send(self._topic, value, self._name, partition=0)
            self._producer.flush()


class Summary(msgspec.Struct):
    ready: bool
    lag: int
    model_version: int | None
    workers: int
    lists: int
    dead_letters: int
    online: dict[str, Any] | None


class StatusBoard:
    def __init__(self, kafka: KafkaSettings, timeout_s: float = 30) -> None:
        self._kafka = kafka
        self._inputs = Offsets(kafka, kafka.topics.articles, kafka.topics.pageviews, timeout_s=timeout_s)
        self._shards = len(Offsets(kafka, kafka.topics.histories, timeout_s=timeout_s).partitions)
        self._own = Offsets(kafka, kafka.topics.status, timeout_s=timeout_s)
        self._reader = TopicReader(kafka, self._own.since(time.time_ns() // 1_000_000 - FRESH_MS))
        self._latest: dict[bytes, tuple[int, Status]] = {}
        self._refreshed_ms = time.time_ns() // 1_000_000
        self.figures_json: bytes | None = None

    def refresh(self) -> None:
        now_ms = time.time_ns() // 1_000_000
        if now_ms - self._refreshed_ms > _SKIP_AHEAD_AFTER_MS:
            self._reader.seek(self._own.since(now_ms - FRESH_MS))
        self._refreshed_ms = now_ms
        ends = self._own.ends()
        while not self._reader.has_reached(ends):
            for message in self._reader.read(0.1):
                name, value = message.key() or b"", message.value()
                self._latest.pop(name, None)
                if name == FIGURES_KEY:
                    self.figures_json = value
                elif value:
                    self._latest[name] = message.timestamp()[1], _decode(value)

    def all(self, kind: type[_Kind]) -> list[_Kind]:
        """The live ones, most recently heard last."""
        stale_ms = time.time_ns() // 1_000_000 - FRESH_MS
        return [status for sent_ms, status in self._latest.values() if sent_ms > stale_ms and isinstance(status, kind)]

    def one(self, kind: type[_Kind]) -> _Kind | None:
        return next(reversed(self.all(kind)), None)

    def owners(self) -> list[WorkerStatus]:
        """The worker of each shard; none unless every shard has one."""
        owners = {shard: worker for worker in self.all(WorkerStatus) for shard in worker.shards}
        return list(owners.values()) if len(owners) == self._shards else []

    def summary(self) -> Summary:
        self.refresh()
        ends, owners, workers = self._inputs.ends(), self.owners(), self.all(WorkerStatus)
        intake, embedder, monitor = self.one(IntakeStatus), self.one(EmbedderStatus), self.one(MonitorStatus)
        lag = max(sum(ends.values()) - min((worker.position for worker in owners), default=0), 0)
        if embedder:
            articles = sum(end for (topic, _), end in ends.items() if topic == self._kafka.topics.articles)
            lag = max(lag, articles - embedder.position + embedder.pending)
        versions = [worker.model_version for worker in owners]
        return Summary(
            ready=bool(owners and intake),
            lag=lag,
            model_version=None if None in versions else min(filter(None, versions), default=None),
            workers=sum(bool(worker.shards) for worker in workers),
            lists=sum(worker.lists for worker in workers),
            dead_letters=intake.dead_letters if intake else 0,
            online={"questions": monitor.questions, "recall@10": monitor.recall, "mrr@10": monitor.mrr}
            if monitor
            else None,
        )

    def close(self) -> None:
        self._reader.close()
