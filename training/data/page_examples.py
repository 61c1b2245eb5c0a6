"""The page ranker's training set: pages as they stood, each with an article that its reader opened."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from messages.events import Impression, Pageview, stable_key
from ranking.arrays import Bools, Floats, Longs, Records, Rows
from ranking.features.text import TEXT_FEATURES
from ranking.state.clock import SESSION_GAP_MS
from ranking.state.exposure import PLACEMENTS, SLOTS, UNNAMED_PASSED_OVER
from ranking.stored import Arrays, packed, unpacked
from serving.models.versions import ModelInputs
from serving.recommender import Scored
from training.data.examples import input_steps, quantised

WIDTH = 24  # of a longer page, an example has what was opened and some of the rest
_EXAMPLES = 40_000
# Pages interrupt the batches of pageviews, so only so many are taken: about 40,000 a day.
_MS_A_PAGE = 2000
_MOST_AT_ONCE = 2000
_LATEST_OF_A_READER = 8


class _OpenPage(NamedTuple):
    shown_ms: int
    placement: int  # hashed
    article_ids: list[str]
    slots: Rows
    inputs: Records  # [articles, inputs]
    context: Floats
    unopened: Bools


class PageExamples:
    """A ring of the newest. They start afresh when the features change, as a few days' pages are enough."""

    def __init__(self, names: ModelInputs) -> None:
        self.names = names
        layout = [
            ("inputs", np.int8, (WIDTH, len(names.candidate) + len(names.text))),
            ("context", np.float32, len(names.context)),
            ("slots", np.int8, WIDTH),  # counted from 1, and padded with 0. The opened article comes first
            ("reader", np.int64),  # 0 once they are deleted
        ]
        self.records: Records = np.zeros(_EXAMPLES, layout)
        self.total = 0
        self._open: OrderedDict[int, dict[str, _OpenPage]] = OrderedDict()
        self._paid_until_ms = 0
        self._passing_over = [0] * PLACEMENTS

    def to_arrays(self) -> Arrays:
        return {"records": self.records[: self.total], "total": packed(self.total), "names": packed(self.names)}

    def from_arrays(self, arrays: Arrays) -> None:
        if arrays and unpacked(arrays["names"], ModelInputs) == self.names:
            self.records[: len(arrays["records"])], self.total = arrays["records"], unpacked(arrays["total"], int)

    def oldest_first(self) -> Longs:
        slots = np.arange(max(self.total - len(self.records), 0), self.total) % len(self.records)
        kept: Longs = slots[self.records["reader"][slots] != 0]
        return kept

    def forget(self, user_ids: Sequence[str]) -> None:
        used, readers = self.records[: self.total], [*map(stable_key, user_ids)]
        used[np.isin(used["reader"], readers)] = 0
        for reader in readers:
            self._open.pop(reader, None)

    def takes(self, impression: Impression) -> bool:
        paid_until_ms = max(self._paid_until_ms, impression.timestamp_ms - _MOST_AT_ONCE * _MS_A_PAGE) + _MS_A_PAGE
        is_known = impression.recommendation_id in self._open.get(stable_key(impression.user_id), ())
        if len(impression.article_ids) < 2 or is_known or paid_until_ms > impression.timestamp_ms:
            return False
        self._paid_until_ms = paid_until_ms
        return True

    def show(self, impression: Impression, pages: Scored, index: int, ids: list[str]) -> None:
        """Its page is at `index`. `ids` are the catalogue's."""
        candidates, model = pages
        count = int(candidates.requests.records["count"][index])
        if count < 2 or not (model and model.next_read is not None and candidates.showings is not None):
            return
        text = np.zeros((len(TEXT_FEATURES), *model.next_read.shape), np.float32) if model.text is None else model.text
        parts = candidates.features, candidates.showings, model.next_read[None], text
        planes = np.concatenate([part[:, index, :count] for part in parts])
        article_ids = [ids[row] for row in candidates.articles[index, :count].tolist()]
        slot_of = {name: min(slot, SLOTS) for slot, name in enumerate(impression.article_ids, 1)}
        slots = np.array([slot_of[name] for name in article_ids], np.int32)
        inputs = quantised(planes.T, input_steps(self.names))
        placement = stable_key(impression.placement or "") % PLACEMENTS
        shown = _OpenPage(
            impression.timestamp_ms, placement, article_ids, slots, inputs, candidates.context[index].copy(), slots > 0
        )
        reader = stable_key(impression.user_id)
        own = [*self._open.pop(reader, {}).items(), (impression.recommendation_id, shown)]
        self._open[reader] = dict(own[-_LATEST_OF_A_READER:])
        if len(self._open) > 2 * _MOST_AT_ONCE:
            self._open.popitem(last=False)

    def follow(self, views: Sequence[Pageview]) -> None:
        """A pageview that names no list is from the latest page that showed its article, if clicks there name none."""
        for view in views if self._open else ():
            for list_id, page in reversed(self._open.get(reader := stable_key(view.user_id), {}).items()):
                is_from_it = view.recommendation_id in (None, list_id) and view.article_id in page.article_ids
                if is_from_it and view.timestamp_ms - page.shown_ms <= SESSION_GAP_MS:
                    left = UNNAMED_PASSED_OVER + 1 if view.recommendation_id else self._passing_over[page.placement]
                    if view.recommendation_id or not left:
                        self._label(page, page.article_ids.index(view.article_id), reader)
                    self._passing_over[page.placement] = max(left - 1, 0)
                    break

    def _label(self, page: _OpenPage, opened: int, reader: int) -> None:
        is_new, page.unopened[opened] = page.unopened[opened], False
        if not (is_new and page.unopened.any()):
            return
        rest = np.random.default_rng(self.total).permutation(np.flatnonzero(page.unopened))
        kept, slot = np.append(opened, rest[: WIDTH - 1]), self.total % len(self.records)
        self.records[slot] = 0
        record = self.records[slot]
        record["inputs"][: len(kept)], record["slots"][: len(kept)] = page.inputs[kept], page.slots[kept]
        record["context"], record["reader"] = page.context, reader
        self.total += 1
