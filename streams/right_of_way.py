"""Makes the trainer give way while lists are short of processor time.

Niceness does not do that: the trainer takes a core whenever it is idle for a moment, and a list must then win it back.
"""

import time
from contextlib import suppress
from threading import Event as Flag
from threading import Lock
from typing import NamedTuple

import psutil

from messages.queries import Endpoint
from streams.kafka.clients import KafkaSettings, KafkaUnavailable
from streams.status.board import StatusBoard

_LOOK_EVERY_S = 0.6
_BUSY_SHARE = 0.25  # of a worker's time
_REST_FOR_WORK = 9  # so it keeps a tenth of its time, and is never starved
_LONGEST_REST_S = 1.5


class Usage(NamedTuple):
    """Running totals."""

    at_s: float
    spare_s: float  # of this machine's cores: idle, or used by this process
    busy_s: dict[Endpoint | None, float]  # of each worker

    def leaves_a_core(self, before: Usage) -> bool:
        return self.spare_s - before.spare_s >= self.at_s - before.at_s

    def has_a_busy_worker(self, before: Usage) -> bool:
        least_s = _BUSY_SHARE * (self.at_s - before.at_s)
        return any(busy_s - before.busy_s.get(worker, busy_s) > least_s for worker, busy_s in self.busy_s.items())


class RightOfWay:
    def __init__(self, kafka: KafkaSettings, stop: Flag) -> None:
        self._board = StatusBoard(kafka, timeout_s=2)
        self._stop = stop
        self._turn = Lock()  # networks may be fitted side by side
        self._usage = _machine_usage()
        self._is_crowded = False
        self._spent_s = time.process_time()

    def give(self) -> None:
        """Call it after each small piece of work."""
        with self._turn:
            if time.monotonic() - self._usage.at_s > _LOOK_EVERY_S:
                self._look()
            if self._is_crowded:
                self._stop.wait(min(_REST_FOR_WORK * (time.process_time() - self._spent_s), _LONGEST_REST_S))
            self._spent_s = time.process_time()

    def _look(self) -> None:
        before, self._usage = self._usage, _machine_usage()
        if self._usage.leaves_a_core(before):
            self._board.rest()
        else:
            with suppress(KafkaUnavailable):
                self._board.refresh()
                self._usage.busy_s.update((each.endpoint, each.busy_s) for each in self._board.workers())
        self._is_crowded = self._usage.has_a_busy_worker(before)


def _machine_usage() -> Usage:
    return Usage(time.monotonic(), psutil.cpu_times().idle + time.process_time(), {})
