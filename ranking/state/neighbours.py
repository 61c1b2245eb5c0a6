"""For the articles being read, those that the text models put nearest. The archive is searched elsewhere."""

from collections.abc import Sequence

import numpy as np

from ranking.arrays import Rows, grown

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

    def __len__(self) -> int:
        return len(self._entries)

    def of(self, places: Sequence[ScopedArticle]) -> Rows:
        """[places, NEIGHBOURS], padded with NO_ARTICLE."""
        return self._articles[[self._entries.get(place, 0) for place in places]]
