"""A worker's live signals: from its snapshot, and up to date before it takes any shards."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event as Flag

from messages.events import Event
from ranking.engine import Engine
from ranking.features.custom import CustomKind
from ranking.stored import Stored
from serving.recommender import Recommender
from serving.snapshots import Snapshot
from streams.kafka.clients import KafkaSettings
from streams.kafka.offsets import Offsets
from streams.kafka.reading import Pace
from streams.resuming import resume
from streams.worker.offsets import WorkerOffsets
from streams.worker.progress import slowest_shard

log = logging.getLogger(__name__)

SNAPSHOT = "signals.npz"
_CAUGHT_UP_WITHIN_S = 1.0
_MODEL_AWAITED_S = 15.0


@dataclass
class SavedSignals:
    engine: Stored[Engine]
    offset: Stored[int] = 0


class Signals:
    def __init__(self, kafka: KafkaSettings, folder: Path, custom: Sequence[CustomKind]) -> None:
        self._kafka = kafka
        self.snapshot = Snapshot(folder / SNAPSHOT)
        saved, self.journal = resume(self.snapshot, SavedSignals(Engine(custom)), kafka, Pace.FOLLOWING)
        self._starts_over = saved is None
        self.engine = saved.engine if saved else Engine(custom)
        self.offsets = WorkerOffsets(self.journal.offset, saved.offset if saved else None)

    def catch_up(self, recommender: Recommender, stop: Flag, on_folded: Callable[[Sequence[Event]], None]) -> None:
        """Only as far as every shard has come: later pageviews need lists from the signals of their own time."""
        log.info("Starting from the signals at journal offset %d", self.offsets.folded)
        for edits in self.journal.expired_edits() if self._starts_over else ():
            recommender.fold(edits)
            on_folded(edits)
        histories, began_s = Offsets(self._kafka, self._kafka.topics.histories), float("-inf")
        while time.monotonic() - began_s > _CAUGHT_UP_WITHIN_S:  # the other workers go on meanwhile
            shard = slowest_shard(self._kafka, histories.ends())
            end = min(shard.offset, self.journal.end()) if shard.journal in ("", self.journal.identity) else 0
            began_s = time.monotonic()
            while self.offsets.folded < end and not stop.is_set():
                on_folded(self._fold_before(end, recommender))
            self.journal.seek(self.offsets.folded)
        switch, deadline_s = recommender.switch, time.monotonic() + _MODEL_AWAITED_S
        while switch.version != self.engine.model_version and not switch.problem and time.monotonic() < deadline_s:
            switch.poll()
            if stop.wait(0.02):
                break

    def save(self) -> None:
        if self.snapshot.poll() or self._is_unsaved():
            self.snapshot.save(SavedSignals(self.engine, self.offsets.folded))

    def begin_saving(self) -> None:
        if self._is_unsaved():
            self.snapshot.begin_saving(SavedSignals(self.engine, self.offsets.folded))
            self.offsets.note_snapshot()

    def _is_unsaved(self) -> bool:
        return self.offsets.is_snapshot_stale or bool(self.snapshot.problem)

    def _fold_before(self, end: int, recommender: Recommender) -> list[Event]:
        entries = self.journal.read(0.1)
        recommender.fold(events := [event for entry in entries if entry.offset < end for event in entry.events])
        self.offsets.note_folded(min(self.journal.offset, end))
        return events
