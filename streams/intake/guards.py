"""What the intake remembers in order to stop a valid message that has come too late."""

from collections import OrderedDict

from msgspec.structs import replace

from messages.deletions import Deletions
from messages.events import Forget, Pageview, stable_key

_EDITS_REMEMBERED = 10_000


class DeletionGuard:
    """A pageview from before its reader's deletion stays deleted."""

    def __init__(self, deletions: Deletions) -> None:
        self._deletions = deletions
        self._ahead_ms: dict[str, int] = {}  # the latest time of each reader whose clock is fast

    def admits(self, view: Pageview, wall_ms: int) -> bool:
        if view.timestamp_ms > wall_ms:
            self._ahead_ms[view.user_id] = max(view.timestamp_ms, self._ahead_ms.get(view.user_id, 0))
        return not self._deletions.covers(view.user_id, view.timestamp_ms)

    def dated(self, request: Forget, wall_ms: int) -> Forget:
        key = stable_key(request.user_id)
        self._deletions[key] = max(wall_ms, self._ahead_ms.pop(request.user_id, 0), self._deletions.get(key, 0))
        return replace(request, until_ms=self._deletions[key])

    def expire(self, wall_ms: int) -> None:
        self._ahead_ms = {user_id: time_ms for user_id, time_ms in self._ahead_ms.items() if time_ms > wall_ms}


class PatchGuard:
    """A patched article must not undo a change that came after it was read. Positions are those of `articles`."""

    def __init__(self, position: int) -> None:
        self._changed_at: OrderedDict[str, int] = OrderedDict()
        self._forgotten_until = position

    def admits(self, article_id: str, based_on: int | None, position: int) -> bool:
        if based_on is not None and self._changed_at.get(article_id, self._forgotten_until) > based_on:
            return False
        self._changed_at.pop(article_id, None)
        self._changed_at[article_id] = position
        if len(self._changed_at) > _EDITS_REMEMBERED:
            _, self._forgotten_until = self._changed_at.popitem(last=False)
        return True
