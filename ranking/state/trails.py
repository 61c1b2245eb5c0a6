"""The last few reads of every active reader: all that the live signals need to know about other workers' readers."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from messages.events import Pageview, stable_key
from ranking.arrays import Bools, Longs, Records, Rows, grown, kernel
from ranking.state.first_reads import FirstReads
from ranking.state.traits import STANDING, Traits, advance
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
    _standings: Stored[Records]
    _first_reads: Stored[FirstReads]

    def __init__(self) -> None:
        self._slots = OrderedDict()
        self._owners = np.zeros(1024, np.int64)
        self._latest_ms = np.zeros(1024, np.int64)
        self._articles = np.zeros((1024, TRAIL_LENGTH), np.int32)
        self._standings = np.zeros(1024, STANDING)
        self._first_reads = FirstReads()

    def extend(self, views: Sequence[Pageview], articles: Rows, article_keys: Longs) -> tuple[Steps, Traits]:
        readers = [stable_key(view.user_id) for view in views]
        timestamps_ms = np.array([view.timestamp_ms for view in views], np.int64)
        slots = np.array([self._slot(reader) for reader in readers], np.int32)
        self._owners = grown(self._owners, len(self._slots))
        self._latest_ms = grown(self._latest_ms, len(self._slots))
        self._articles = grown(self._articles, len(self._slots))
        self._standings = grown(self._standings, len(self._slots))
        keys = np.array(readers, np.int64)
        n = len(slots)
        counted = self._first_reads.note(keys, article_keys)
        steps = Steps(counted, np.empty(n, np.int64), np.empty((n, TRAIL_LENGTH), np.int32))
        _extend(self._owners, self._latest_ms, self._articles, keys, slots, articles, timestamps_ms, *steps)
        return steps, advance(self._standings, slots, steps.trail[:, 0] == 0, views)

    def traits_of(self, user_ids: Sequence[str], in_transit: Sequence[Sequence[Pageview]]) -> Rows:
        """[readers, TRAITS], as they will be after each reader's pageviews that have not come yet."""
        slots = np.array([self._slots.get(stable_key(user_id), -1) for user_id in user_ids], np.int32)
        standings = self._standings[slots]
        standings[slots < 0] = 0
        if views := [view for own in in_transit for view in own]:
            whose = np.array([reader for reader, own in enumerate(in_transit) for _ in own], np.int32)
            advance(standings, whose, np.zeros(len(views), np.bool_), views)
        return standings["traits"].astype(np.int32)

    def latest_read(self, user_id: str) -> int:
        slot = self._slots.get(stable_key(user_id))
        return 0 if slot is None else int(self._articles[slot, 0])

    def forget(self, user_id: str) -> None:
        slot = self._slots.pop(stable_key(user_id), None)
        if slot is not None:
            self._owners[slot] = self._latest_ms[slot] = self._articles[slot] = self._standings[slot] = 0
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
