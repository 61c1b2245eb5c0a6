"""A replay through the running service that holds back for it, so that any speed behaves like the day itself."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from messages.events import Article, LogEvent, Pageview
from messages.parsing.settings import InputSettings
from nextread.plan import ROLES
from nextread.service import Launch, Service, running_service
from nextread.settings import ServiceSettings, Settings
from replay.publisher import Publisher
from serving.models.versions import ModelFolder
from streams.kafka.clients import KafkaSettings
from streams.status.board import StatusBoard
from streams.status.roles import EmbedderStatus, MonitorStatus, TrainerStatus, WorkerStatus
from training.schedule import Schedule

_MOST_EVENTS_AHEAD = 100_000


@contextmanager
def scratch_service(
    settings: Settings, service: ServiceSettings, lists_from_ms: int = 0, is_live: bool = False
) -> Iterator[Service]:
    """On a broker and a Milvus of its own, whatever the settings name, and gone without a trace afterwards.

    One that `is_live` serves HTTP, and so its lists never wait for a model or for vectors.
    """
    kafka = KafkaSettings(partitions=max(settings.kafka.partitions, service.workers))
    # The replay has already applied the input settings.
    own = replace(settings, service=replace(service, milvus=""), kafka=kafka, input=InputSettings())
    roles = [role for role in ROLES if role != "feeds" and (is_live or role != "web")]
    with (
        tempfile.TemporaryDirectory(prefix="nextread-") as folder,
        running_service(
            Path(folder), own, Launch(roles, lists_from_ms=lists_from_ms, in_lockstep=not is_live)
        ) as running,
    ):
        running.wait_until_ready()
        running.wait_until(lambda board: running.is_ready(board) and board.summary().workers == service.workers)
        yield running


class Simulation:
    def __init__(self, service: Service, on_progress: Callable[[int], None]) -> None:
        """`on_progress` is given the number of events that have been handled."""
        self._service = service
        self._on_progress = on_progress
        self._publisher = Publisher(service.settings.kafka)
        self._models = ModelFolder(Path(service.settings.service.model_dir))
        self._schedule = Schedule()
        self._articles: set[str] = set()
        self._sent = self._handled = self._pageviews = 0
        self._began_s = time.monotonic()
        self._training_s = 0.0

    def replay(self, chunks: Iterable[Sequence[LogEvent]]) -> Iterator[None]:
        """Yields at each training run, once every event so far has been handled."""
        for chunk in chunks:
            for piece, is_due in self._schedule.cut(chunk, self._service.settings.training):
                self._send(piece)
                if is_due:
                    self._wait_for_workers()
                    yield
                    self._wait_for_trainer()
            if self._sent - self._handled > _MOST_EVENTS_AHEAD:
                self._wait_for_workers(_MOST_EVENTS_AHEAD // 2)
        self._wait_for_workers()

    def report(self) -> dict[str, Any]:
        seconds, board = time.monotonic() - self._began_s, self._service.board
        answered = min(worker.offset for worker in board.owners())
        self._service.wait_until(
            lambda board: (monitor := board.one(MonitorStatus)) is not None and monitor.offset >= answered
        )
        summary = board.summary()
        return {
            "pageviews": self._pageviews,
            "lists": summary.lists,
            "dead_letters": summary.dead_letters,
            "model_version": summary.model_version,
            **(summary.online or {}),
            "seconds": round(seconds, 1),
            "seconds_waiting_for_training": round(self._training_s, 1),
            "worker_seconds": round(sum(worker.busy_s for worker in board.all(WorkerStatus)), 1),
            "pageviews_per_second": round(self._pageviews / seconds),
            "lists_per_second": round(summary.lists / seconds),
        }

    def _send(self, events: Sequence[LogEvent]) -> None:
        start, start_is_late = 0, self._sent > self._handled
        for i, event in enumerate(events):
            if isinstance(event, Pageview):
                self._pageviews += 1
                start_is_late = True
            elif not isinstance(event, Article):
                continue
            elif event.article_id not in self._articles:
                self._articles.add(event.article_id)
            elif start_is_late:
                # An edit replaces the vectors in Milvus, which the pageviews before it may still need.
                self._publish(events[start:i])
                self._wait_for_workers()
                start, start_is_late = i, False
        self._publish(events[start:])

    def _publish(self, events: Sequence[LogEvent]) -> None:
        self._publisher.send(events)
        self._sent += len(events)

    def _wait_for_workers(self, allowed_lag: int = 0) -> None:
        def have_caught_up(board: StatusBoard) -> bool:
            self._handled = max(self._sent - board.summary().lag, self._handled)
            self._on_progress(self._handled)
            return self._sent - self._handled <= allowed_lag and bool(board.owners())

        self._publisher.flush()
        self._service.wait_until(have_caught_up)

    def _wait_for_trainer(self) -> None:
        def is_live(board: StatusBoard) -> bool:
            trainer, embedder = board.one(TrainerStatus), board.one(EmbedderStatus)
            if not trainer or trainer.pageviews < self._pageviews:
                return False
            wanted = self._models.wanted()
            if wanted and not self._service.http:  # in lockstep, workers load it before the next pageview
                return embedder is not None and embedder.announced == wanted.version
            return wanted is None or board.summary().model_version == wanted.version

        began_s = time.monotonic()
        self._service.wait_until(is_live, pause_s=0.1)
        self._training_s += time.monotonic() - began_s
