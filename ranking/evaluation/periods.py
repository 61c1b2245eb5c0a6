"""Sums for each period of time, of which only the latest are kept."""

import numpy as np

from ranking.arrays import Doubles, Longs
from ranking.stored import Stored

_STEP_FACTORS = (1, 2, 3, 6, 12, 24, 36, 72, 144, 288, 576, 2016)  # of five minutes: up to an hour, a day, a week


class PeriodSums:
    _sums: Stored[dict[int, np.ndarray]]

    def __init__(self, step_ms: int, columns: int, most_periods: int) -> None:
        self.step_ms = step_ms
        self._columns = columns
        self._most_periods = most_periods
        self._sums = {}

    def add(self, times_ms: Longs, values: Doubles) -> None:
        """`values` is [times, columns]."""
        periods, sums = _summed(times_ms // self.step_ms, values)
        for period, row in zip(periods.tolist(), sums, strict=True):
            self.at(period * self.step_ms)[:] += row

    def at(self, time_ms: int) -> Doubles:
        """The sums of that time's period, to be added to in place."""
        period = time_ms // self.step_ms
        if period not in self._sums:
            if len(self._sums) >= self._most_periods:
                del self._sums[next(iter(self._sums))]  # the first that was begun: a replay may go back in time
            self._sums[period] = np.zeros(self._columns)
        return self._sums[period]

    def table(self) -> tuple[Longs, Doubles]:
        """The start and the sums of each period that has any, in order."""
        periods = np.array(sorted(self._sums), np.int64)
        sums = np.array([self._sums[period] for period in periods.tolist()]).reshape(-1, self._columns)
        return periods * self.step_ms, sums

    def joined(self, most_rows: int, since_ms: int = 0) -> tuple[Longs, Doubles, int]:
        """The table in periods that are long enough for it to fit, and their length. An empty row begins each gap."""
        starts_ms, sums = self.table()
        starts_ms, sums = starts_ms[starts_ms >= since_ms], sums[starts_ms >= since_ms]
        for step_ms in (factor * self.step_ms for factor in _STEP_FACTORS):
            if len(np.unique(starts_ms // step_ms)) <= most_rows:
                break
        periods, sums = _summed(starts_ms // step_ms, sums)
        gaps = np.flatnonzero(np.diff(periods) > 1) + 1
        return np.insert(periods, gaps, periods[gaps - 1] + 1) * step_ms, np.insert(sums, gaps, 0, axis=0), step_ms


def ratios(numerators: Doubles, denominators: Doubles) -> list[float | None]:
    """Rounded for a chart. None leaves a gap in it."""
    pairs = zip(numerators.tolist(), denominators.tolist(), strict=True)
    return [round(above / below, 4) if below else None for above, below in pairs]


def _summed(keys: Longs, values: Doubles) -> tuple[Longs, Doubles]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return distinct, np.add.reduceat(values[order], starts)
