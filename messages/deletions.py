"""Who has been deleted, and up to when. A reader stands as the hash of their id."""

from collections.abc import Iterable

from messages.events import Event, Forget, ReaderEvent, stable_key

_MOST_RECENT = 100_000


class Deletions(dict[int, int]):
    def covers(self, user_id: str, time_ms: int) -> bool:
        return bool(self) and time_ms <= self.get(stable_key(user_id), -1)

    def sifted(self, events: list[Event]) -> list[Event]:
        """Without the events that are deleted."""
        return [e for e in events if not (isinstance(e, ReaderEvent) and self.covers(e.user_id, e.timestamp_ms))]


class RecentDeletions(Deletions):
    """For what bypasses the intake, and so may come a little after a deletion that it belongs before."""

    def note(self, events: Iterable[Event]) -> None:
        self.update({stable_key(event.user_id): event.until_ms for event in events if type(event) is Forget})
        if len(self) > 2 * _MOST_RECENT:
            for key in list(self)[:-_MOST_RECENT]:
                del self[key]
