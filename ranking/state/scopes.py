"""The pairs of publisher and portal that pageviews have named. Each has its own charts."""

from collections.abc import Container

import numpy as np

from ranking.arrays import Longs, Rows, grown
from ranking.stored import Stored

MOST_SCOPES = 256
MOST_WITH_ARTICLES = 4096  # a broken tracker may fill the first limit, which must not shut out a real portal


class Scopes:
    numbers: Stored[dict[tuple[str | None, str | None], int]]
    _pageviews: Stored[Longs]

    def __init__(self, with_articles: Container[str | None] = ()) -> None:
        self.numbers = {}
        self._with_articles = with_articles
        self._pageviews = np.zeros(1, np.int64)

    def number(self, publisher_id: str | None, portal_id: str | None) -> int:
        """Pairs beyond the limit share the charts of the pageviews that name neither."""
        number = self.numbers.get((publisher_id, portal_id))
        if number is None:
            names = [name for name in (publisher_id, portal_id) if name]
            limit = MOST_WITH_ARTICLES if all(name in self._with_articles for name in names) else MOST_SCOPES
            if names and len(self.numbers) >= limit:
                return self.number(None, None)
            number = self.numbers[publisher_id, portal_id] = len(self.numbers)
            self._pageviews = grown(self._pageviews, number + 1)
        return number

    def count(self, numbers: Rows) -> None:
        self._pageviews += np.bincount(numbers, minlength=len(self._pageviews))

    def closest(self, publisher_id: str | None, portal_id: str | None) -> int:
        """The busiest that agrees with what is named. Queries may name anything, so they add no scopes."""
        if portal_id and (exact := self.numbers.get((publisher_id, portal_id))) is not None:
            return exact
        agreeing = [
            number
            for (publisher, portal), number in self.numbers.items()
            if publisher_id in (None, publisher) and portal_id in (None, portal)
        ]
        return max(agreeing, key=self._pageviews.__getitem__) if agreeing else self.number(None, None)
