"""The trainer role: the learner, fed from the journal."""

import time
from contextlib import suppress
from pathlib import Path
from threading import Event as Flag

from messages.events import Forget
from nextread.plan import Plan
from serving.models.versions import ModelFolder
from serving.snapshots import Snapshot
from streams.kafka.accepted import Accepted
from streams.kafka.journal import JournalReader, position_after
from streams.status.heartbeat import Heartbeat
from streams.status.roles import TrainerStatus
from training.learner import Learner
from training.networks.fitting import use_threads

_SNAPSHOT_AFTER_RUN_S = 60.0
_SNAPSHOT_AFTER_DELETION_S = 3600.0


class _Stopped(BaseException):
    """Leaves a training run, which changes nothing until it is complete."""


class Trainer:
    def __init__(self, plan: Plan, folder: Path, stop: Flag) -> None:
        settings = plan.settings
        self._plan = plan
        self._stop = stop
        self._models = ModelFolder(Path(settings.service.model_dir))
        self._snapshot = Snapshot(folder / "experience.pickle", f"{settings.training} {settings.service.strategy}")
        state, offset, position = self._snapshot.load() or (None, 0, 0)
        self._journal = JournalReader(settings.kafka, offset, lazily=not plan.patient)
        if self._journal.offset != offset:  # it has missed withdrawals and deletions
            self._snapshot.discard()
            state, position = None, 0
        self._starts_over = state is None
        use_threads(spare=0 if plan.patient else 1)  # a patient service waits for it
        self._learner = Learner(
            settings.training,
            settings.service.strategy,
            self._models,
            self._leave_if_stopped,
            self._models.path / "tensorboard",
            state,
            survive_failures=not plan.patient,
        )
        self._status = TrainerStatus(self._learner.pageviews, position)
        self._saved_runs, self._saved_s, self._has_unsaved_deletion = 0, time.monotonic(), False

    def run(self) -> None:
        kafka, learner, status = self._plan.settings.kafka, self._learner, self._status
        self._note_wanted()
        with Heartbeat(kafka, "trainer", lambda: status), suppress(_Stopped):
            learner.recommender.warm_up()
            for edits in self._journal.expired_edits() if self._starts_over else ():
                learner.take_in(edits)
            # What it learned from a reader in the backlog would stay in the weights when it came to their deletion.
            accepted = Accepted(kafka)
            accepted.wait_until_whole()
            deletions = accepted.deletions()
            while not self._stop.is_set():
                entries = self._journal.read(0.1)
                if events := [event for entry in entries for event in entry.events]:
                    learner.take_in(deletions.sifted(events))
                    self._has_unsaved_deletion |= any(type(event) is Forget for event in events)
                self._note_wanted()
                status.pageviews, status.position = learner.pageviews, position_after(entries, status.position)
                self._save_if_due()
                status.problems = list(filter(None, [learner.problem, self._snapshot.problem]))

    def _leave_if_stopped(self, *_: object) -> None:
        if self._stop.is_set():
            raise _Stopped

    def _note_wanted(self) -> None:
        self._status.wanted = wanted.version if (wanted := self._models.wanted()) else None

    def _save_if_due(self) -> None:
        learner, waited_s = self._learner, time.monotonic() - self._saved_s
        is_due = (learner.runs > self._saved_runs or self._snapshot.problem) and waited_s > _SNAPSHOT_AFTER_RUN_S
        is_due = is_due or (self._has_unsaved_deletion and waited_s > _SNAPSHOT_AFTER_DELETION_S)
        if is_due and not self._plan.patient:
            self._snapshot.save((learner.state, self._journal.offset, self._status.position))
            self._saved_runs, self._saved_s, self._has_unsaved_deletion = learner.runs, time.monotonic(), False
