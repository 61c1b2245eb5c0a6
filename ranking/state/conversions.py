"""How often a read of an article ends in a conversion.

Conversions are rare, so an article's rate is drawn towards that of its kind: its category, behind the paywall or not.
"""

import numpy as np

from messages.events import Conversion, stable_key
from ranking.arrays import Doubles, Floats, Records, Rows, grown
from ranking.stored import Stored

_CATEGORIES = 256  # further ones share these
_PRIOR = 2.0  # conversions that the broader rate is worth
_HALVED_AT = 5000
_REMEMBERED = 1 << 16


class Conversions:
    _of_articles: Stored[Doubles]
    _of_kinds: Stored[Doubles]  # [free and paywalled, categories], like the next two
    _reads: Stored[Doubles]
    _rates: Stored[Doubles]  # as of the latest conversion, so that they hold for a whole batch
    _seen: Stored[dict[int, bool]]

    def __init__(self) -> None:
        self._of_articles = np.zeros(1)
        self._of_kinds, self._reads, self._rates = np.zeros((3, 2, _CATEGORIES))
        self._seen = {}

    def note_reads(self, facts: Records, articles: Rows) -> None:
        np.add.at(self._reads, _kinds(facts, articles), 1)

    def note(self, conversion: Conversion, facts: Records, article: int) -> None:
        key = stable_key(f"{conversion.user_id} {conversion.timestamp_ms}")
        if not article or key in self._seen:
            return
        self._seen[key] = True
        if len(self._seen) > 2 * _REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[-_REMEMBERED:], True)
        self._of_articles = grown(self._of_articles, len(facts))
        self._of_articles[article] += 1
        self._of_kinds[_kinds(facts, article)] += 1
        if self._of_kinds.sum() > _HALVED_AT:
            self._of_kinds, self._reads = self._of_kinds / 2, self._reads / 2
        by_paywall = _drawn(self._of_kinds.sum(1), self._reads.sum(1), self._overall())
        self._rates = _drawn(self._of_kinds, self._reads, by_paywall[:, None])

    def rates(self, facts: Records, articles: Rows, reads: Floats) -> Doubles:
        """Of articles with so many reads. All are 1 until there has been a conversion."""
        if not self._seen:
            return np.ones(articles.shape)
        self._of_articles = grown(self._of_articles, len(facts))
        return _drawn(self._of_articles[articles], reads, self._rates[_kinds(facts, articles)])

    def _overall(self) -> float:
        return float(self._of_kinds.sum() / max(self._reads.sum(), 1))


def _kinds(facts: Records, articles: Rows | int) -> tuple[Rows, Rows]:
    return facts["paywalled"][articles], facts["category"][articles] % _CATEGORIES


def _drawn(conversions: Doubles, reads: Doubles | Floats, towards: Doubles | float) -> Doubles:
    rates: Doubles = (conversions + _PRIOR) / (reads + _PRIOR / towards)
    return rates
