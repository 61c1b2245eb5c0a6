"""Articles that the text models put near the one being read. The archive is searched elsewhere, and seldom."""

from collections.abc import Sequence

import numpy as np

from ranking.arrays import Rows, grown, kernel
from ranking.requests import Requests, begin_offers, offer

NEIGHBOURS = 32
_MOST_ENTRIES = 1 << 17

ScopedArticle = tuple[int, int]  # an article's row and a scope's number


class Neighbours:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._entries: dict[ScopedArticle, int] = {}
        self._articles: Rows = np.zeros((256, NEIGHBOURS), np.int32)

    def put(self, place: ScopedArticle, articles: Sequence[int]) -> None:
        if len(self._entries) >= _MOST_ENTRIES:
            self.clear()
        entry = self._entries.setdefault(place, len(self._entries) + 1)
        self._articles = grown(self._articles, entry + 1)
        self._articles[entry] = 0
        self._articles[entry, : len(articles)] = articles

    def offer(self, requests: Requests, places: Sequence[ScopedArticle], quota: int) -> None:
        if self._entries:
            _offer(requests, self._articles[[self._entries.get(place, 0) for place in places]], quota)


@kernel
def _offer(requests: Requests, neighbours: Rows, quota: int) -> None:
    for index in range(len(neighbours)):
        begin_offers(requests, index)
        request = requests.records[index]
        wanted = request.count + quota
        for k in range(NEIGHBOURS):
            if request.count < wanted:
                offer(requests, index, neighbours[index, k])
