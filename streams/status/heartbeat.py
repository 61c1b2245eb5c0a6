"""Puts a role's status on the status topic."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import msgspec

from messages.problems import Problem
from streams.kafka.clients import DeliveryError, KafkaSettings, Producer
from streams.status.roles import Status

_LOOK_EVERY_S = 0.2
_LOOKS_A_REPEAT = 8
_STUCK_AFTER_S = 30.0


class Heartbeat:
    """Reports from a thread, so that a role that is busy for minutes does not look dead."""

    def __init__(self, kafka: KafkaSettings, name: str, status: Callable[[], Status]) -> None:
        self._topic = kafka.topics.status
        self._producer = Producer(kafka, linger_ms=0, options={"log_level": 2})
        self._name = name
        self._status = status
        self._progress_s: float | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(1)

    def note_progress(self) -> None:
        """A role that has called this is reported as stuck when it stops calling."""
        self._progress_s = time.monotonic()

    def _run(self) -> None:
        """The roles of a machine repeat themselves at the same moment, so that one fetch carries several."""
        sent = None
        while not self._stop.wait(-time.monotonic() % _LOOK_EVERY_S if sent else 0):
            period = round(time.monotonic() / _LOOK_EVERY_S) // _LOOKS_A_REPEAT
            value = msgspec.json.encode(self._checked(self._status()))
            if (value, period) != sent:
                self._send(value)
                sent = value, period
        self._send(None)

    def _checked(self, status: Status) -> Status:
        if self._progress_s is None or time.monotonic() - self._progress_s < _STUCK_AFTER_S:
            return status
        stuck = Problem("role_stuck", f"{self._name} has waited for over {_STUCK_AFTER_S:.0f} s: see its log")
        return msgspec.structs.replace(status, problems=[*status.problems, stuck])

    def _send(self, value: bytes | None) -> None:
        with suppress(DeliveryError):  # the next one says it all again
            self._producer.send(self._topic, value, self._name, partition=0)
            self._producer.flush()
