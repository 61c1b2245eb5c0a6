"""Pageviews that this process has just acknowledged. They go along with a read, which may overtake them."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

from messages.events import Pageview
from ranking.state.histories import MOST_READS

KEPT_S = 30.0
_MOST_READERS = 100_000


class InTransit:
    def __init__(self) -> None:
        self._readers: OrderedDict[str, tuple[float, list[Pageview]]] = OrderedDict()

    def add(self, views: Iterable[Pageview], now_s: float) -> None:
        for view in views:
            _, earlier = self._readers.pop(view.user_id, (0.0, []))
            earlier.append(view)
            del earlier[:-MOST_READS]
            self._readers[view.user_id] = now_s, earlier
        self._expire(now_s)

    def of(self, user_id: str, now_s: float) -> list[Pageview]:
        self._expire(now_s)
        return list(self._readers[user_id][1]) if user_id in self._readers else []

    def drop(self, user_id: str, arrived: Sequence[Pageview]) -> None:
        if arrived and user_id in self._readers:
            views, known = self._readers[user_id][1], set(arrived)
            views[:] = [view for view in views if view not in known]

    def forget(self, user_id: str) -> None:
        self._readers.pop(user_id, None)

    def _expire(self, now_s: float) -> None:
        readers = self._readers
        while readers and (len(readers) > _MOST_READERS or next(iter(readers.values()))[0] < now_s - KEPT_S):
            readers.popitem(last=False)
