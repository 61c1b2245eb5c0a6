"""For which shards a worker may answer queries: none while it could lack an old withdrawal or deletion."""

_PAUSED_AFTER_S = 3.0
_BRIDGED_FOR_S = 15.0  # of a rebalance, during which the journal is not read


class Availability:
    def __init__(self, now_s: float) -> None:
        self.catch_up_to: int | None = None  # a journal offset; None while the journal's end has to be looked up
        self._shards: set[int] = set()
        self._ticked_s = now_s
        self._rebalancing_since_s: float | None = None

    def shards(self, now_s: float) -> set[int]:
        """Call it several times a second. A longer silence means that the process was paused."""
        if now_s - self._ticked_s > _PAUSED_AFTER_S:
            self._shards, self.catch_up_to = set(), None
        if self._rebalancing_since_s is not None and now_s - self._rebalancing_since_s > _BRIDGED_FOR_S:
            self._shards = set()
        self._ticked_s = now_s
        return self._shards

    def begin_rebalance(self, now_s: float) -> None:
        self._rebalancing_since_s = self._rebalancing_since_s or now_s

    def end_rebalance(self, undisturbed: set[int]) -> None:
        self._shards &= undisturbed
        self._rebalancing_since_s = self.catch_up_to = None

    def note_answered(self, offset: int, shards: set[int]) -> None:
        if self._rebalancing_since_s is None and self.catch_up_to is not None and offset >= self.catch_up_to:
            self._shards = shards
