"""The measure of a list: did it hold what its reader read next?"""

from messages.events import Pageview
from ranking.state.clock import SESSION_GAP_MS
from ranking.stored import Stored

_SWEEP_EVERY = 8192


class OpenQuestions[Guess]:
    """A pageview is a question if its reader's next one comes later, within half an hour, and is a first read."""

    _open: Stored[dict[str, tuple[int, str, Guess | None]]]

    def __init__(self) -> None:
        self._open = {}
        self._until_sweep = _SWEEP_EVERY

    def advance(self, view: Pageview, first_read: bool, guess: Guess | None) -> Guess | None:
        """Keeps the guess made at this pageview, and returns the earlier guess that this pageview answers."""
        asked_ms, article_id, earlier = self._open.get(view.user_id, (0, "", None))
        gap_ms = view.timestamp_ms - asked_ms
        if gap_ms < 0 or (gap_ms == 0 and article_id == view.article_id):
            return None  # late, or sent again
        self._open[view.user_id] = view.timestamp_ms, view.article_id, guess
        self._until_sweep -= 1
        if self._until_sweep <= 0:
            self._sweep()
        return earlier if first_read and 0 < gap_ms <= SESSION_GAP_MS else None

    def forget(self, user_id: str) -> None:
        self._open.pop(user_id, None)

    def _sweep(self) -> None:
        # Not the very latest time, which could be a wrong one.
        times_ms = sorted(entry[0] for entry in self._open.values())
        cutoff_ms = times_ms[max(len(times_ms) - 4, 0)] - 2 * SESSION_GAP_MS
        self._open = {user_id: entry for user_id, entry in self._open.items() if entry[0] >= cutoff_ms}
        self._until_sweep = max(_SWEEP_EVERY, len(self._open))
