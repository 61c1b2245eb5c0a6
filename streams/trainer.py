"""The trainer role: the learner, fed from the journal."""

import time
from contextlib import suppress
from pathlib import Path
from threading import Event as Flag
from typing import NamedTuple

from messages.events import Forget
from messages.recommendations import Strategy
from ranking.strategies import quotas_for
from serving.models.versions import ModelFolder
from serving.snapshots import Snapshot
from streams.kafka.accepted import AcceptedReader
from streams.kafka.clients import KafkaSettings
from streams.kafka.journal import position_after
from streams.kafka.reading import Pace
from streams.resuming import resume
from streams.right_of_way import RightOfWay
from streams.status.heartbeat import Heartbeat
from streams.status.roles import TrainerStatus
from training.learner import Learner, LearnerState
from training.settings import TrainingSettings

_SNAPSHOT_AFTER_RUN_S = 60.0
_SNAPSHOT_AFTER_DELETION_S = 3600.0


class _Stopped(BaseException):
    """Leaves a training run, which changes nothing until it is complete."""


class TrainerOptions(NamedTuple):
    strategy: Strategy
    is_live: bool  # or else the whole service waits for it


class Trainer:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: TrainingSettings,
        models: ModelFolder,
        options: TrainerOptions,
        folder: Path,
        stop: Flag,
    ) -> None:
        self._kafka = kafka
        self._stop = stop
        self._models = models
        self._right_of_way = RightOfWay(kafka, stop) if options.is_live else None
        # What it has gathered is of no use with another text, history or width of the candidates.
        made_for = settings.text.field, settings.text.tokens, settings.history, quotas_for(options.strategy).width
        self._snapshot = Snapshot(folder / "learner.npz", str(made_for))
        state, self._journal = resume(self._snapshot, LearnerState(settings, options.strategy), kafka, Pace.LAZY)
        self._starts_over = state is None
        logs = models.path / "tensorboard"
        self._learner = Learner(settings, options.strategy, models, self._between_steps, logs, state, options.is_live)
        self._status = TrainerStatus(self._learner.pageviews, self._learner.state.position)
        self._saved_runs, self._saved_s, self._has_unsaved_deletion = 0, time.monotonic(), False

    def run(self) -> None:
        kafka, learner, status = self._kafka, self._learner, self._status
        self._note_wanted()
        with Heartbeat(kafka, "trainer", lambda: status), suppress(_Stopped):
            learner.recommender.warm_up()
            for edits in self._journal.expired_edits() if self._starts_over else ():
                learner.take_in(edits)
            # What it learned from a reader in the backlog would stay in the weights when it came to their deletion.
            accepted = AcceptedReader(kafka)
            accepted.wait_until_whole()
            deletions = accepted.deletions()
            while not self._stop.is_set():
                entries = self._journal.read(0.5)
                if events := [event for entry in entries for event in entry.events]:
                    learner.take_in(deletions.sifted(events))
                    self._has_unsaved_deletion |= any(type(event) is Forget for event in events)
                self._give_way()
                self._note_wanted()
                status.pageviews, status.position = learner.pageviews, position_after(entries, status.position)
                self._save_if_due()
                status.problems = list(filter(None, [learner.problem, self._snapshot.problem]))

    def _between_steps(self, *_: object) -> None:
        self._give_way()
        if self._stop.is_set():
            raise _Stopped

    def _give_way(self) -> None:
        if self._right_of_way:
            self._right_of_way.give()

    def _note_wanted(self) -> None:
        self._status.wanted = wanted.version if (wanted := self._models.wanted()) else None

    def _save_if_due(self) -> None:
        learner, waited_s = self._learner, time.monotonic() - self._saved_s
        is_due = (learner.runs > self._saved_runs or self._snapshot.problem) and waited_s > _SNAPSHOT_AFTER_RUN_S
        is_due = is_due or (self._has_unsaved_deletion and waited_s > _SNAPSHOT_AFTER_DELETION_S)
        if is_due:
            learner.state.offset, learner.state.position = self._journal.offset, self._status.position
            self._snapshot.save(learner.state)
            self._saved_runs, self._saved_s, self._has_unsaved_deletion = learner.runs, time.monotonic(), False
