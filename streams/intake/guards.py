"""What the intake remembers in order to stop a valid message that has come too late."""

from collections import OrderedDict
from collections.abc import Sequence

from messages.deletions import Deletions
from messages.events import Forget, ReaderEvent, stable_key

_EDITS_REMEMBERED = 10_000


class DeletionGuard:
    """An event from before its reader's deletion stays deleted."""

    def __init__(self, deletions: Deletions) -> None:
        self._deletions = deletions
        self._ahead_ms: dict[str, int] = {}  # the latest time of each reader whose clock is fast

    def admits(self, event: ReaderEvent, wall_ms: int) -> bool:
        if event.timestamp_ms > wall_ms:
            self._ahead_ms[event.user_id] = max(event.timestamp_ms, self._ahead_ms.get(event.user_id, 0))
        return not self._deletions.covers(event.user_id, event.timestamp_ms)

    def dated(self, request: Forget, user_ids: Sequence[str], wall_ms: int) -> list[Forget]:
        """One deletion for each of a reader's ids."""
        ahead_ms = [self._ahead_ms.pop(user_id, 0) for user_id in user_ids]
        until_ms = max(self.after_deletions(user_ids, wall_ms), *ahead_ms)
        self._deletions.update(dict.fromkeys(map(stable_key, user_ids), until_ms))
        return [Forget(user_id, request.request_id, until_ms) for user_id in user_ids]

    def after_deletions(self, user_ids: Sequence[str], wall_ms: int) -> int:
        """The present, or a later time that no deletion of these readers covers."""
        return max(wall_ms, *(self._deletions.get(stable_key(user_id), 0) + 1 for user_id in user_ids))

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
