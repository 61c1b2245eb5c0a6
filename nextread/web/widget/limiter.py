"""Counts requests by the minute, in memory of a fixed size."""

import math
from array import array

from nextread.web.replies import Refusal

_SLOTS = 2**20  # callers that share one are counted together; Python salts its hashes, so none can aim for that


class RateLimiter:
    def __init__(self) -> None:
        self._minute = -1
        self._counts = array("I")

    def admit(self, caller: str, most: int, what: str, now_s: float) -> None:
        """Refuses all past `most` in a minute. `what` names the limit."""
        minute, second = divmod(now_s, 60)
        if minute != self._minute:
            self._minute, self._counts = int(minute), array("I", [0]) * _SLOTS
        slot = hash((caller, what)) % _SLOTS
        if self._counts[slot] >= most:
            raise Refusal(429, f"more than {most} {what} in a minute", {"Retry-After": str(math.ceil(60 - second))})
        self._counts[slot] += 1
