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

    def leaves_a_core(self, before: Usage) -> bool:
        return self.spare_s - before.spare_s >= self.at_s - before.at_s


class RightOfWay:
    def __init__(self, kafka: KafkaSettings, stop: Flag) -> None:
        self._board = StatusBoard(kafka, timeout_s=2)
        self._stop = stop
        self._turn = Lock()  # networks may be fitted side by side
        self._usage = _machine_usage()
        self._busy_s: dict[Endpoint | None, float] = {}  # of each worker, at the last look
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
        before, now, busy_s = self._usage, _machine_usage(), {}
        if now.leaves_a_core(before):
            self._board.rest()
        else:
            with suppress(KafkaUnavailable):
                self._board.refresh()
                busy_s = {worker.endpoint: worker.busy_s for worker in self._board.workers()}
        most_s = max((total_s - self._busy_s.get(worker, total_s) for worker, total_s in busy_s.items()), default=0)
        self._is_crowded = most_s > _BUSY_SHARE * (now.at_s - before.at_s)
        self._usage, self._busy_s = now, busy_s


def _machine_usage() -> Usage:
    return Usage(time.monotonic(), psutil.cpu_times().idle + time.process_time())
