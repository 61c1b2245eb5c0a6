"""The trainer role: the learner, fed from the journal."""

import time
from pathlib import Path
from threading import Event as Flag

from messages.parsing import Parser
from nextread.plan import Plan
from serving.snapshots import Snapshot
from serving.versions import ModelFolder
from streams.journal import JournalReader, without_readers
from streams.status import Heartbeat, TrainerStatus
from training.fitting import use_threads
from training.learner import Learner

_SNAPSHOT_AT_MOST_EVERY_S = 60.0


class _Stopped(BaseException):
    """Leaves a training run, which changes nothing until it is complete."""


def run_trainer(plan: Plan, folder: Path, stop: Flag) -> None:
    settings = plan.settings
    models = ModelFolder(Path(settings.service.model_dir))
    snapshot = Snapshot(folder / "experience.pickle", f"{settings.training} {settings.service.strategy}")
    experience, offset = snapshot.load() or (None, 0)

    def on_step(*_: object) -> None:
        if stop.is_set():
            raise _Stopped

    use_threads(spare=0 if plan.patient else 1)  # a patient service waits for it
    strategy, logs = settings.service.strategy, models.path / "tensorboard"
    learner = Learner(settings.training, strategy, models, on_step, logs, experience, survive_failures=not plan.patient)
    learner.recommender.warm_up()
    journal = JournalReader(settings.kafka, offset, lazily=not plan.patient)
    for articles in journal.expired_articles(offset, Parser(settings.input)):
        learner.take_in(articles)
    # What it learned from a reader in the backlog would stay in the weights when it came to their deletion.
    backlog_end, deleted = journal.end(), journal.deleted_readers(Parser(settings.input))
    status = TrainerStatus(learner.pageviews)
    saved_runs, saved_s = 0, time.monotonic()
    with Heartbeat(settings.kafka, "trainer", lambda: status):
        while not stop.is_set():
            if entries := journal.read(0.1):
                events = [event for entry in entries for event in entry.events]
                try:
                    learner.take_in(without_readers(events, deleted) if offset < backlog_end else events)
                except _Stopped:
                    return
                offset, status.pageviews = entries[-1].offset + 1, learner.pageviews
            if (
                not plan.patient
                and learner.runs > saved_runs
                and time.monotonic() - saved_s > _SNAPSHOT_AT_MOST_EVERY_S
            ):
                snapshot.save((learner.experience, offset))
                saved_runs, saved_s = learner.runs, time.monotonic()
