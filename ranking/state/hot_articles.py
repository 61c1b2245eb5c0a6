"""Which row of a bounded table each article has. One that has not been used lately makes room."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Bools, Rows, grown, kernel
from ranking.stored import Stored


class Seating(NamedTuple):
    entry_of: Rows  # [articles] 0 for none
    owner: Rows  # [entries]; owner[0] is the hand that sweeps for an entry to reuse
    recently_used: Bools


class HotArticles:
    _entry_of: Stored[Rows]
    _owner: Stored[Rows]
    _recently_used: Stored[Bools]

    def __init__(self, most: int) -> None:
        self._entry_of = np.zeros(1, np.int32)
        self._owner = np.zeros(most, np.int32)
        self._recently_used = np.zeros(most, np.bool_)

    def seating_for(self, articles: int) -> tuple[Seating, int]:
        """With the number of entries that a catalogue of that size can take."""
        self._entry_of = grown(self._entry_of, articles)
        return Seating(self._entry_of, self._owner, self._recently_used), min(articles, len(self._owner))


@kernel
def claim(seating: Seating, article: int) -> tuple[int, bool]:
    """The article's entry, and whether it has just got it, so that the caller must clear it."""
    entry = seating.entry_of[article]
    is_new = entry == 0
    while entry == 0:
        hand = seating.owner[0] % (len(seating.owner) - 1) + 1
        seating.owner[0] = hand
        if seating.recently_used[hand]:
            seating.recently_used[hand] = False
            continue
        seating.entry_of[seating.owner[hand]] = 0
        entry = hand
        seating.entry_of[article], seating.owner[entry] = entry, article
    seating.recently_used[entry] = True
    return int(entry), bool(is_new)
