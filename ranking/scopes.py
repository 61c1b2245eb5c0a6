"""The pairs of publisher and portal that pageviews have named. Each has its own charts."""

import numpy as np

from ranking.arrays import Longs, Rows, grown
from ranking.catalogue import Codes


class Scopes(dict[tuple[str | None, str | None], int]):
    def __init__(self, names: Codes) -> None:
        self.codes: Rows = np.zeros((1, 2), np.int32)  # of each scope's publisher and portal
        self._names = names
        self._pageviews: Longs = np.zeros(1, np.int64)

    def number(self, publisher_id: str | None, portal_id: str | None) -> int:
        number = self.get((publisher_id, portal_id))
        if number is None:
            number = self[publisher_id, portal_id] = len(self)
            self.codes, self._pageviews = grown(self.codes, number + 1), grown(self._pageviews, number + 1)
            self.codes[number] = self._names[publisher_id], self._names[portal_id]
        return number

    def count(self, numbers: Rows) -> None:
        self._pageviews += np.bincount(numbers, minlength=len(self._pageviews))

    def closest(self, publisher_id: str | None, portal_id: str | None) -> int:
        """The busiest that agrees with what is named. Queries may name anything, so they add no scopes."""
        if portal_id and (exact := self.get((publisher_id, portal_id))) is not None:
            return exact
        agreeing = [
            number
            for (publisher, portal), number in self.items()
            if publisher_id in (None, publisher) and portal_id in (None, portal)
        ]
        return max(agreeing, key=self._pageviews.__getitem__) if agreeing else self.number(None, None)
