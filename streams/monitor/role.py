"""The monitor: it evaluates the journal and the lists, and publishes what they show."""

import time
from contextlib import suppress
from pathlib import Path
from threading import Event as Flag
from typing import NamedTuple

from messages.events import Pageview
from messages.experiments import ExperimentSettings
from messages.problems import Problem
from messages.recommendations import Strategy
from ranking.evaluation.experiment import Experiment
from serving.snapshots import Snapshot
from streams.kafka.clients import KafkaSettings, KafkaUnavailable
from streams.kafka.offsets import Offsets
from streams.kafka.reading import Pace, TopicReader, value_of
from streams.monitor.evaluation import SERVED, Arrival, OnlineEvaluation, OtherEvent
from streams.monitor.experiment_reports import ReportKeeper
from streams.monitor.migration import migrate_first_release
from streams.monitor.publisher import FiguresPublisher
from streams.monitor.state import SNAPSHOT, MonitorState
from streams.resuming import resume
from streams.status.board import StatusBoard
from streams.status.heartbeat import Heartbeat
from streams.status.roles import MonitorStatus

_PAUSE_S, _QUIET_PAUSE_S = 1.0, 2.0
_SNAPSHOT_EVERY_S = 60.0
_MISSING_REPORTED_FOR_MS = 600_000
_LISTS_PER_ROUND = 20_000
_BATCHES_PER_ROUND = 24


class MonitorOptions(NamedTuple):
    strategy: Strategy
    experiment: ExperimentSettings
    lists_from_ms: int


class Monitor:
    """It reads the pageviews from the journal, where they are already checked and each reader's are in order."""

    def __init__(self, kafka: KafkaSettings, options: MonitorOptions, folder: Path) -> None:
        self._kafka = kafka
        self._snapshot = Snapshot(folder / SNAPSHOT)
        migrate_first_release(folder, self._snapshot)
        saved, self._journal = resume(self._snapshot, MonitorState(OnlineEvaluation(*options)), kafka, Pace.LAZY)
        state = saved or MonitorState(OnlineEvaluation(*options), self._journal.offset)
        self._state: MonitorState = state
        self._evaluation: OnlineEvaluation = state.evaluation
        self._evaluation.strategy, self._evaluation.lists_from_ms = options.strategy, options.lists_from_ms
        self._reports = ReportKeeper(kafka, options.experiment)
        if (self._evaluation.experiment.settings, self._evaluation.experiment_began_ms) != (
            options.experiment,
            self._reports.began_ms,
        ):
            self._evaluation.experiment, self._evaluation.experiment_began_ms = (
                Experiment(options.experiment),
                self._reports.began_ms,
            )
        self._counted_until_ms = 0
        self._offsets = Offsets(kafka, kafka.topics.recommendations)
        positions = {at: state.list_offsets.get(at, 0) for at in self._offsets.partitions}
        if any(positions[at] < start for at, start in self._offsets.starts().items()):
            positions, self._evaluation.lists_from_offset = self._offsets.ends(), self._journal.end()
        self._lists = TopicReader(kafka, positions, Pace.LAZY)
        self._board = StatusBoard(kafka)
        self._publisher = FiguresPublisher(kafka, self._board)
        self._status = MonitorStatus()

    def run(self, stop: Flag) -> None:
        saved_s = time.monotonic()
        with Heartbeat(self._kafka, "monitor", lambda: self._status):
            while not stop.is_set():
                is_behind, offset = False, self._state.offset
                with suppress(KafkaUnavailable):
                    is_behind = self._advance()
                    self._publisher.look_and_publish(self._evaluation)
                if time.monotonic() - saved_s > _SNAPSHOT_EVERY_S:
                    self._save()
                    saved_s = time.monotonic()
                is_quiet = offset == self._state.offset and not self._evaluation.next_waiting()
                stop.wait(0 if is_behind else _QUIET_PAUSE_S if is_quiet else _PAUSE_S)
            self._save()

    def _advance(self) -> bool:
        """Returns whether there is more to do at once."""
        began_ms, journal_end = time.time_ns() // 1_000_000, self._journal.end()
        final_before, list_count = self._read_lists()
        batches = 0
        while self._evaluation.claim(final_before) and batches < _BATCHES_PER_ROUND and self._read_journal():
            batches += 1
        offset = self._state.offset
        reached = self._evaluation.next_waiting() or Arrival(
            offset, began_ms if offset >= journal_end else self._state.read_until_ms
        )
        self._counted_until_ms = reached.wall_ms
        self._evaluation.experiment.end_visits(self._evaluation.now_ms)
        scores, missing = self._evaluation.timeline.overall(), self._evaluation.missing_lists
        self._status = MonitorStatus(
            reached.offset,
            scores.questions,
            scores.recall[SERVED],
            scores.mrr[SERVED],
            missing,
            problems=self._problems(began_ms),
        )
        return batches == _BATCHES_PER_ROUND or list_count > _LISTS_PER_ROUND // 4

    def _problems(self, wall_ms: int) -> list[Problem]:
        missing = Problem("missing_lists", "Accepted pageviews have got no list: see the workers' logs")
        is_missing = wall_ms - self._evaluation.last_missing_ms < _MISSING_REPORTED_FOR_MS
        return list(filter(None, [missing if is_missing else None, self._snapshot.problem]))

    def _read_lists(self) -> tuple[int, int]:
        """Returns the journal offset before which no more lists will come, and how many were read."""
        # In this order: every list that the workers have vouched for then lies before these ends.
        self._board.glance()
        answered = min((worker.offset for worker in self._board.owners()), default=0)
        ends = self._offsets.ends()
        messages = self._lists.read(0, most=_LISTS_PER_ROUND)
        self._evaluation.add_lists([(value_of(message), message.timestamp()[1]) for message in messages])
        return answered if self._lists.has_reached(ends) else 0, len(messages)

    def _read_journal(self) -> bool:
        entries = self._journal.read(0)
        views: list[tuple[Pageview, int, int]] = []
        for entry in entries:
            for event, arrival_ms in zip(entry.events, entry.arrivals_ms(), strict=True):
                if type(event) is Pageview:
                    views.append((event, entry.offset, arrival_ms))
                elif isinstance(event, OtherEvent):
                    self._evaluation.add_other(event, arrival_ms, after=len(views))
        if views:
            self._evaluation.add_pageviews(*zip(*views, strict=True))
        self._state.offset = self._journal.offset
        self._state.read_until_ms = max([self._state.read_until_ms, *(entry.written_ms for entry in entries)])
        return bool(entries)

    def _save(self) -> None:
        self._state.list_offsets = dict(self._lists.positions)
        self._snapshot.save(self._state)
        self._reports.keep(self._evaluation.experiment.report(), self._counted_until_ms)
