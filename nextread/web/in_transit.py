"""Events that this process has just acknowledged. They go along with a read, which may overtake them."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

from messages.events import Impression, Pageview
from ranking.state.histories import MOST_READS

KEPT_S = 30.0
_MOST_READERS = 100_000
_Event = Pageview | Impression


class InTransit:
    def __init__(self) -> None:
        self._readers: OrderedDict[str, tuple[float, list[_Event]]] = OrderedDict()

    def add(self, events: Iterable[_Event], now_s: float) -> None:
        for event in events:
            _, earlier = self._readers.pop(event.user_id, (0.0, []))
            earlier.append(event)
            del earlier[:-MOST_READS]
            self._readers[event.user_id] = now_s, earlier
        self._expire(now_s)

    def of(self, user_id: str, now_s: float) -> list[_Event]:
        self._expire(now_s)
        return list(self._readers[user_id][1]) if user_id in self._readers else []

    def drop(self, user_id: str, arrived: Sequence[_Event]) -> None:
        if arrived and user_id in self._readers:
            events, known = self._readers[user_id][1], set(arrived)
            events[:] = [event for event in events if event not in known]

    def forget(self, user_id: str) -> None:
        self._readers.pop(user_id, None)

    def _expire(self, now_s: float) -> None:
        readers = self._readers
        while readers and (len(readers) > _MOST_READERS or next(iter(readers.values()))[0] < now_s - KEPT_S):
            readers.popitem(last=False)
