"""Event time, and news time, which makes one set of half-lives fit every site.

A unit of news time passes in 500 first reads, but never in less than 15 minutes. So popularity fades quickly on a
busy site, slowly on a small one, and hardly at all overnight. It also passes, a unit an hour, once nobody has read
anything for six hours.
"""

from collections.abc import Sequence

import numpy as np

from messages.events import Pageview
from ranking.arrays import Bools, Doubles, Longs, Records, kernel
from ranking.stored import Stored

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
SESSION_GAP_MS = 30 * MINUTE_MS
QUIET_MS = 6 * HOUR_MS

_READS_PER_UNIT = 500
_SHORTEST_UNIT_MS = 15 * MINUTE_MS
_MOST_CREDIT = 0.2
# In a replay a jump of more than a day needs witnesses, so that one wrong timestamp cannot move the clock.
_WITNESSES_FORWARD = 3
_WITNESSES_BACK = 1000

_STATE = np.dtype([("now_ms", np.int64), ("strays", np.int64), ("news_time", np.float64), ("credit", np.float64)])


class Clock:
    _state: Stored[Records]

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)

    @property
    def now_ms(self) -> int:
        return int(self._state["now_ms"][0])

    def news_time_at(self, present_ms: int) -> float:
        """If no pageview comes until then."""
        return float(self._state["news_time"][0]) + _faded(present_ms - self.now_ms) * bool(self.now_ms)

    def advance(self, views: Sequence[Pageview], counted: Bools) -> tuple[Longs, Doubles]:
        """The clock and the news time after each pageview."""
        own_ms = np.array([view.timestamp_ms for view in views], np.int64)
        received_ms = np.array([view.received_ms or 0 for view in views], np.int64)
        now_ms, news_time = np.empty(len(views), np.int64), np.empty(len(views), np.float64)
        _advance(self._state, own_ms, received_ms, counted, now_ms, news_time)
        return now_ms, news_time


@kernel
def _faded(gap_ms: int) -> float:
    return max(gap_ms - QUIET_MS, 0) / HOUR_MS


@kernel
def _advance(
    states: np.ndarray, own_ms: Longs, received_ms: Longs, counted: Bools, now_ms: Longs, news_time: Doubles
) -> None:
    state = states[0]
    for i in range(len(counted)):
        event_ms = min(own_ms[i], received_ms[i]) if received_ms[i] else own_ms[i]
        step_ms = event_ms - state.now_ms
        if state.now_ms and abs(step_ms) > DAY_MS and not received_ms[i]:
            state.strays += counted[i]
            moves = state.strays >= (_WITNESSES_FORWARD if step_ms > 0 else _WITNESSES_BACK)
        else:
            state.strays = 0
            moves = step_ms > 0
        if moves:
            state.news_time += _faded(abs(step_ms)) if state.now_ms else 0
            state.now_ms, state.strays = event_ms, 0
            state.credit = min(state.credit + abs(step_ms) / _SHORTEST_UNIT_MS, _MOST_CREDIT)
        if counted[i]:
            spent = min(1 / _READS_PER_UNIT, state.credit)
            state.credit -= spent
            state.news_time += spent
        now_ms[i], news_time[i] = state.now_ms, state.news_time
