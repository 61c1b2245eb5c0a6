"""Event time, and news time, which makes one set of half-lives fit every site.

A unit of news time passes in 500 first reads, but never in less than 15 minutes. So popularity fades quickly on a
busy site, slowly on a small one, and hardly at all overnight.
"""

import numpy as np

from ranking.arrays import Bools, Doubles, Longs, kernel

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
SESSION_GAP_MS = 30 * MINUTE_MS

_READS_PER_UNIT = 500
_SHORTEST_UNIT_MS = 15 * MINUTE_MS
_MOST_CREDIT = 0.2
# A jump of more than a day needs witnesses, so that one wrong timestamp cannot move the clock.
_WITNESSES_FORWARD = 3
_WITNESSES_BACK = 1000

_STATE = np.dtype([("now_ms", np.int64), ("strays", np.int64), ("news_time", np.float64), ("credit", np.float64)])


class Clock:
    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)

    @property
    def now_ms(self) -> int:
        return int(self._state["now_ms"][0])

    @property
    def news_time(self) -> float:
        return float(self._state["news_time"][0])

    def advance(self, timestamps_ms: Longs, counted: Bools) -> tuple[Longs, Doubles]:
        """The clock and the news time after each pageview."""
        now_ms, news_time = np.empty(len(counted), np.int64), np.empty(len(counted), np.float64)
        _advance(self._state, timestamps_ms, counted, now_ms, news_time)
        return now_ms, news_time


@kernel
def _advance(states: np.ndarray, timestamps_ms: Longs, counted: Bools, now_ms: Longs, news_time: Doubles) -> None:
    state = states[0]
    for i in range(len(counted)):
        step_ms = timestamps_ms[i] - state.now_ms
        if state.now_ms and abs(step_ms) > DAY_MS:
            state.strays += counted[i]
            moves = state.strays >= (_WITNESSES_FORWARD if step_ms > 0 else _WITNESSES_BACK)
        else:
            state.strays = 0
            moves = step_ms > 0
        if moves:
            state.now_ms, state.strays = timestamps_ms[i], 0
            state.credit = min(state.credit + abs(step_ms) / _SHORTEST_UNIT_MS, _MOST_CREDIT)
        if counted[i]:
            spent = min(1 / _READS_PER_UNIT, state.credit)
            state.credit -= spent
            state.news_time += spent
        now_ms[i], news_time[i] = state.now_ms, state.news_time
