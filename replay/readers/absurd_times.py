"""Notices a column of times that has been misread as a whole."""

import numpy as np

from messages.errors import UserError
from messages.parsing.times import format_time
from ranking.arrays import Longs
from ranking.state.clock import DAY_MS
from replay.readers.batch import Batch, Mask

YEAR_MS = 365 * DAY_MS
_END_OF_9999_MS = 253_402_300_799_000


class AbsurdTimes:
    """A few are wrong clocks. Most are another unit or form than the one that was assumed."""

    def __init__(self) -> None:
        self._absurd = self._timed = 0
        self._first = ""

    def note(self, batch: Batch, field: str, times_ms: Longs, is_absurd: Mask) -> None:
        """A missing time is 0."""
        self._absurd += int(is_absurd.sum())
        self._timed += int((is_absurd | (times_ms != 0)).sum())
        if not self._first and is_absurd.any():
            row = int(np.argmax(is_absurd))
            year = format_time(min(int(times_ms[row]), _END_OF_9999_MS))[:4]
            self._first = f"{batch.names[field]} would put the log in {year}, as in {next(batch.examples([row]))}"

    def refuse_if_most(self) -> None:
        if self._absurd > self._timed / 2:
            raise UserError(f"{self._first}. Give its form or unit with --time-format, such as %Y%m%d%H or s")
