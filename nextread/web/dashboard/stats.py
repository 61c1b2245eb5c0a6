"""One look at the whole service."""

import threading
import time

import msgspec

from messages.errors import UserError
from serving.models.versions import ModelFolder
from streams.kafka.clients import KafkaSettings
from streams.monitor.figures import Figures, latest_figures
from streams.status.board import BACKGROUND_ROLES, StatusBoard, Summary
from streams.status.roles import EmbedderStatus, MonitorStatus, RefusedWrite, WebStatus

_TIMEOUT_S = 5
_REUSED_FOR_S = 0.5


class ModelVersion(msgspec.Struct):
    version: int
    trained_through_ms: int
    holdout_mrr: float | None
    previous_mrr: float | None
    ranks: bool
    pinned: bool


class Stats(msgspec.Struct):
    service: Summary
    running: dict[str, bool]
    announced_version: int | None
    embedder_backlog: int | None
    missing_lists: int | None
    models: list[ModelVersion]
    figures: Figures | None  # the last that were heard, even if the monitor has stopped since
    refused_writes: list[RefusedWrite]  # of the last ten minutes, latest first
    now_ms: int


def _model_versions(models: ModelFolder) -> list[ModelVersion]:
    """Newest first."""
    pinned = models.pinned()
    return [
        ModelVersion(m.version, m.trained_through_ms, m.holdout_mrr, m.previous_mrr, m.ranks, m.version == pinned)
        for m in models.manifests()
    ]


def read_stats(board: StatusBoard, models: ModelFolder) -> Stats:
    summary, embedder, monitor = board.summary(), board.one(EmbedderStatus), board.one(MonitorStatus)
    if not monitor:
        board.look_back_for_figures()
    refused = [write for web in board.all(WebStatus) for write in web.latest_refused]
    return Stats(
        summary,
        {role: bool(board.one(kind)) for role, kind in BACKGROUND_ROLES.items()},
        embedder.announced if embedder else None,
        embedder.pending if embedder else None,
        monitor.missing_lists if monitor else None,
        _model_versions(models),
        latest_figures(board),
        sorted(refused, key=lambda write: -write.at_ms),
        time.time_ns() // 1_000_000,
    )


class StatsSource:
    """Blocks, and may be called from any thread. Many open dashboards cost Kafka no more than one."""

    def __init__(self, kafka: KafkaSettings, models: ModelFolder) -> None:
        self._kafka = kafka
        self._models = models
        self._lock = threading.Lock()
        self._board: StatusBoard | None = None
        self._latest: Stats | UserError | None = None
        self._read_s = 0.0

    def read(self) -> Stats:
        with self._lock:
            if self._latest is None or time.monotonic() - self._read_s > _REUSED_FOR_S:
                try:
                    self._board = self._board or StatusBoard(self._kafka, _TIMEOUT_S)
                    self._latest = read_stats(self._board, self._models)
                except UserError as error:
                    self._latest = error  # or everyone in the queue would wait out a timeout of their own
                self._read_s = time.monotonic()
            if isinstance(self._latest, UserError):
                raise self._latest
            return self._latest
