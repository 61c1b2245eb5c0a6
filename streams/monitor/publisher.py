"""The monitor's regular look at the service, and the publishing of its figures."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from messages.dead_letters import KEPT_DAYS, excerpt
from ranking.state.clock import DAY_MS
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.offsets import Offsets
from streams.kafka.reading import Pace, TopicReader
from streams.monitor.evaluation import OnlineEvaluation
from streams.monitor.figures import DeadLetterSummary, Figures
from streams.status.board import FIGURES_KEY, StatusBoard
from streams.status.roles import IntakeStatus

_LOOK_EVERY_S = 1.0
_PUBLISH_EVERY_S = 2.0
_LETTERS_SHOWN = 5
_LONGEST_REASON = 300


class FiguresPublisher:
    def __init__(self, kafka: KafkaSettings, board: StatusBoard) -> None:
        self._topic = kafka.topics.status
        self._board = board
        self._producer = Producer(kafka, linger_ms=0)
        self._letters = Offsets(kafka, kafka.topics.dead_letters)
        ends = self._letters.ends()
        self._letter_reader = TopicReader(kafka, _last_few(ends), Pace.FOLLOWING)
        self._latest_letters: deque[DeadLetterSummary] = deque(maxlen=_LETTERS_SHOWN)
        self._dead_letters = sum(ends.values())
        self._accepted: int | None = None
        self._looked_s = self._published_s = 0.0

    def look_and_publish(self, evaluation: OnlineEvaluation) -> None:
        now_s, wall_ms = time.monotonic(), time.time_ns() // 1_000_000
        if now_s - self._looked_s >= _LOOK_EVERY_S:
            self._looked_s = now_s
            evaluation.traffic.add_look(
                wall_ms, self._board.summary().lag, self._new_events(), self._new_dead_letters()
            )
        if now_s - self._published_s >= _PUBLISH_EVERY_S:
            self._published_s = now_s
            self._publish(evaluation, wall_ms)

    def _new_events(self) -> int:
        if not (intake := self._board.one(IntakeStatus)):
            return 0
        before, self._accepted = self._accepted, intake.accepted
        return 0 if before is None else max(intake.accepted - before, 0)  # a new intake counts from 0

    def _new_dead_letters(self) -> int:
        ends = self._letters.ends()
        before, self._dead_letters = self._dead_letters, sum(ends.values())
        if self._dead_letters - before > 1000:
            self._letter_reader.seek(_last_few(ends))
        message: Any
        for message in self._letter_reader.read(0)[-_LETTERS_SHOWN:]:
            with suppress(ValueError, TypeError, KeyError):  # others may write to this topic too
                self._latest_letters.appendleft(_summary(orjson.loads(message.value()), message.timestamp()[1]))
        return self._dead_letters - before

    def _publish(self, evaluation: OnlineEvaluation, wall_ms: int) -> None:
        figures = Figures(
            wall_ms,
            evaluation.now_ms or None,
            evaluation.timeline.quality(),
            evaluation.traffic.figures(wall_ms),
            evaluation.sampled_lists,
            evaluation.sampled_fallbacks,
            self._dead_letters,
            [letter for letter in self._latest_letters if letter.at_ms > wall_ms - KEPT_DAYS * DAY_MS],
            evaluation.experiment.report(),
            evaluation.experiment_began_ms,
            evaluation.clusters.margins(),
        )
        self._producer.send(self._topic, msgspec.json.encode(figures), FIGURES_KEY, partition=0)
        self._producer.flush()


def _summary(letter: dict[str, Any], at_ms: int) -> DeadLetterSummary:
    raw = None if letter["value"] is None else str(letter["value"]).encode()
    return DeadLetterSummary(at_ms, str(letter["topic"]), str(letter["reason"])[:_LONGEST_REASON], excerpt(raw))


def _last_few(ends: dict[tuple[str, int], int]) -> dict[tuple[str, int], int]:
    return {at: max(end - _LETTERS_SHOWN, 0) for at, end in ends.items()}
