"""The last few reads of every active reader: all that the live signals need to know about other workers' readers."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from messages.events import stable_key
from ranking.arrays import Bools, Longs, Rows, grown, kernel
from ranking.state.first_reads import FirstReads
from ranking.stored import Stored, StoredAs

TRAIL_LENGTH = 32
_MOST_READERS = 1 << 19


class Steps(NamedTuple):
    counted: Bools  # [pageviews] a reader counts once for each article, so neither a repeat nor a bot adds anything
    gap_ms: Longs  # [pageviews] since the reader's previous pageview; negative for a late one
    trail: Rows  # [pageviews, TRAIL_LENGTH] what they had read before, latest first


class Trails:
    _slots: Annotated[OrderedDict[int, int], StoredAs(dict[int, int])]
    _owners: Stored[Longs]
    _latest_ms: Stored[Longs]
    _articles: Stored[Rows]
    _first_reads: Stored[FirstReads]

    def __init__(self) -> None:
        self._slots = OrderedDict()
        self._owners = np.zeros(1024, np.int64)
        self._latest_ms = np.zeros(1024, np.int64)
        self._articles = np.zeros((1024, TRAIL_LENGTH), np.int32)
        self._first_reads = FirstReads()

    def extend(self, user_ids: Sequence[str], articles: Rows, article_keys: Longs, timestamps_ms: Longs) -> Steps:
        readers = [stable_key(user_id) for user_id in user_ids]
        slots = np.array([self._slot(reader) for reader in readers], np.int32)
        self._owners = grown(self._owners, len(self._slots))
        self._latest_ms = grown(self._latest_ms, len(self._slots))
        self._articles = grown(self._articles, len(self._slots))
        keys = np.array(readers, np.int64)
        n = len(slots)
        counted = self._first_reads.note(keys, article_keys)
        steps = Steps(counted, np.empty(n, np.int64), np.empty((n, TRAIL_LENGTH), np.int32))
        _extend(self._owners, self._latest_ms, self._articles, keys, slots, articles, timestamps_ms, *steps)
        return steps

    def forget(self, user_id: str) -> None:
        slot = self._slots.pop(stable_key(user_id), None)
        if slot is not None:
            self._owners[slot] = self._latest_ms[slot] = self._articles[slot] = 0
            self._slots[-1 - slot] = slot  # under a key that no reader has, and the first to be used again
            self._slots.move_to_end(-1 - slot, last=False)

    def _slot(self, reader: int) -> int:
        slots = self._slots
        if reader in slots:
            slots.move_to_end(reader)
            return slots[reader]
        slot = slots[reader] = len(slots) if len(slots) < _MOST_READERS else slots.popitem(last=False)[1]
        return slot


@kernel
def _extend(
    owners: Longs,
    latest_ms: Longs,
    trails: Rows,
    readers: Longs,
    slots: Rows,
    articles: Rows,
    timestamps_ms: Longs,
    counted: Bools,
    gap_ms: Longs,
    before: Rows,
) -> None:
    for i in range(len(slots)):
        slot = slots[i]
        if owners[slot] != readers[i]:
            owners[slot], latest_ms[slot] = readers[i], 0
            for k in range(TRAIL_LENGTH):
                trails[slot, k] = 0
        place = TRAIL_LENGTH - 1
        for k in range(TRAIL_LENGTH):
            before[i, k] = trails[slot, k]
            if trails[slot, k] == articles[i]:
                place = k
        gap_ms[i] = timestamps_ms[i] - latest_ms[slot]
        if gap_ms[i] > 0 or (gap_ms[i] == 0 and counted[i]):
            latest_ms[slot] = timestamps_ms[i]
            for k in range(place, 0, -1):
                trails[slot, k] = trails[slot, k - 1]
            trails[slot, 0] = articles[i]
