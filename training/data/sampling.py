"""On a large site the models learn from a sample of the readers, so that the trainer's work has a bound."""

import numpy as np

from messages.events import stable_key
from ranking.arrays import Bools
from ranking.candidates import Candidates
from ranking.state.clock import DAY_MS, HOUR_MS
from ranking.stored import Stored

_MOST_PAGEVIEWS_A_DAY = 400_000
_SHARD_BITS = 16  # the low bits choose a reader's shard, which the sample must not follow


class ReaderSample:
    """One reader in a power of two, so that a smaller sample lies within a larger one and keeps its histories."""

    one_in: Stored[int]
    _since: Stored[tuple[int, int] | None]

    def __init__(self) -> None:
        self.one_in = 1
        self._since = None

    def has(self, user_id: str) -> bool:
        return self.one_in == 1 or (stable_key(user_id) >> _SHARD_BITS) % self.one_in == 0

    def among(self, candidates: Candidates) -> Bools:
        return np.array([self.has(view.user_id) for view in candidates.pageviews], np.bool_)

    def adapt(self, pageviews: int, now_ms: int) -> None:
        """Goes by the traffic of the last day, or of less if that alone is over the limit."""
        count, began_ms = self._since = self._since or (pageviews, now_ms)
        elapsed_ms = abs(now_ms - began_ms)
        if elapsed_ms < DAY_MS and (pageviews - count) / self.one_in < _MOST_PAGEVIEWS_A_DAY:
            return
        a_day = (pageviews - count) * DAY_MS / max(elapsed_ms, HOUR_MS)
        while a_day / self.one_in > _MOST_PAGEVIEWS_A_DAY:
            self.one_in *= 2
        if self.one_in > 1 and a_day / self.one_in < _MOST_PAGEVIEWS_A_DAY / 4:
            self.one_in //= 2
        self._since = pageviews, now_ms
