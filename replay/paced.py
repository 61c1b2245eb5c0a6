"""Publishes a log at a chosen speed, and says how far Kafka has it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from messages.events import LogEvent, Pageview

CONFIRM_EVERY_S = 1.0
_SHORTEST_SLEEP_S = 0.002
_EVENTS_A_SEND = 2000


class Sink(Protocol):
    def send(self, events: Sequence[LogEvent]) -> None: ...
    def flush(self) -> None: ...


class Clock(Protocol):
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


def publish(
    chunks: Iterable[list[LogEvent]],
    sink: Sink,
    speed: float | None = None,
    start: int = 0,
    on_confirmed: Callable[[int], None] = lambda position: None,
    clock: Clock = time,
) -> int:
    """Sends the events from number `start` on, and returns the position reached.

    `speed` is a multiple of real time, or None for no waiting. Pageviews set the pace; an article goes out with the
    pageview after it. `on_confirmed` hears, about once a second, a position from which it is safe to resume.
    """
    position = start
    confirmed_at = clock.monotonic()
    for wait_until, events in _schedule(_from_position(chunks, start), speed, clock):
        if max(wait_until, clock.monotonic()) - confirmed_at >= CONFIRM_EVERY_S:
            sink.flush()
            on_confirmed(position)
            confirmed_at = clock.monotonic()
        if (wait_s := wait_until - clock.monotonic()) > 0:
            clock.sleep(wait_s)
        sink.send(events)
        position += len(events)
    sink.flush()
    on_confirmed(position)
    return position


def _from_position(chunks: Iterable[list[LogEvent]], start: int) -> Iterator[list[LogEvent]]:
    for chunk in chunks:
        for first in range(start, len(chunk), _EVENTS_A_SEND):
            yield chunk[first : first + _EVENTS_A_SEND]
        start = max(start - len(chunk), 0)


def _schedule(
    chunks: Iterable[list[LogEvent]], speed: float | None, clock: Clock
) -> Iterator[tuple[float, list[LogEvent]]]:
    """Groups of events, each with the clock's reading at which it is due."""
    origin: tuple[float, int] | None = None
    due = clock.monotonic()
    for chunk in chunks:
        start = after_pageview = 0
        for index, event in enumerate(chunk if speed else ()):
            if speed and isinstance(event, Pageview):
                origin = origin or (clock.monotonic(), event.timestamp_ms)
                event_due = origin[0] + (event.timestamp_ms - origin[1]) / 1000 / speed
                if event_due - due >= _SHORTEST_SLEEP_S:
                    if after_pageview > start:
                        yield due, chunk[start:after_pageview]
                    start, due = after_pageview, event_due
                after_pageview = index + 1
        yield due, chunk[start:]
