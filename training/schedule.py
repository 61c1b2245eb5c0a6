"""When to retrain. It depends on the events alone, so the trainer, the backtest and `simulate` agree on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from messages.events import Event, Pageview
from ranking.state.clock import HOUR_MS, Clock
from ranking.stored import Stored
from training.settings import TrainingSettings

_FEWEST_NEW_PAGEVIEWS = 100


class Schedule:
    """Each time that the data have doubled, and at the latest after the set number of hours of event time."""

    _clock: Stored[Clock]
    _pageviews: Stored[int]
    _trained_at: Stored[int]
    _trained_ms: Stored[int]

    def __init__(self) -> None:
        self._clock = Clock()
        self._pageviews = 0
        self._trained_at = 0
        self._trained_ms = 0

    def cut[Kind: Event](
        self, events: Sequence[Kind], settings: TrainingSettings
    ) -> Iterator[tuple[Sequence[Kind], bool]]:
        """The events in pieces, each with whether a training run follows it."""
        start, every_ms = 0, settings.every_hours * HOUR_MS
        views = {i: event for i, event in enumerate(events) if isinstance(event, Pageview)}
        times_ms, _ = self._clock.advance(list(views.values()), np.ones(len(views), np.bool_))
        for i, now_ms in zip(views, times_ms.tolist(), strict=True):
            self._pageviews += 1
            self._trained_ms = self._trained_ms or now_ms
            new = self._pageviews - self._trained_at
            doubled = new >= max(self._trained_at, settings.first_after_pageviews)
            if doubled or (new >= _FEWEST_NEW_PAGEVIEWS and now_ms - self._trained_ms >= every_ms):
                self._trained_at, self._trained_ms = self._pageviews, max(now_ms, self._trained_ms)
                yield events[start : i + 1], True
                start = i + 1
        if start < len(events):
            yield events[start:], False
