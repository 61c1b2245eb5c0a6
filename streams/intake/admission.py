"""From a valid event about a reader to what the journal gets for it, given the merges and deletions before it."""

from msgspec.structs import replace

from messages.events import Event, Forget, Handover, Merge, Pageview, ReaderEvent
from streams.intake.guards import DeletionGuard
from streams.intake.identities import Identities


class ReaderAdmission:
    def __init__(self, identities: Identities, guard: DeletionGuard) -> None:
        self._identities = identities
        self._guard = guard

    def admitted(self, event: ReaderEvent | Forget, wall_ms: int) -> list[Event]:
        """Raises `Rejected` for a merge that must not be."""
        if type(event) is Forget:
            ids = self._identities.dissolve(event.user_id)
            return list(self._guard.dated(event, ids, wall_ms))
        if type(event) is Merge:
            from_id, user_id = self._identities.merge(event.from_id, event.user_id)
            now_ms = self._guard.after_deletions((from_id, user_id), wall_ms)
            return [Merge(user_id, from_id, event.request_id, now_ms)]
        assert not isinstance(event, Forget)
        if not self._guard.admits(event, wall_ms):
            return []
        if (main_id := self._identities.main_id(event.user_id)) == event.user_id:
            return [event]
        renamed = replace(event, user_id=main_id)
        if isinstance(renamed, Pageview):
            renamed = replace(renamed, sent_as=event.user_id)
        elif isinstance(renamed, Handover):  # a deletion from before the second merge was not about this history
            renamed = replace(renamed, timestamp_ms=self._guard.after_deletions([main_id], renamed.timestamp_ms))
        return [renamed] if self._guard.admits(renamed, wall_ms) else []
