"""The window of pageviews that the text models learn from, and the batches drawn from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from messages.events import stable_key
from ranking.arrays import Bools, Longs, Records, Rows
from ranking.candidates import Candidates
from ranking.state.histories import UNKNOWN_DEPTH
from ranking.stored import Arrays, fitted

TRAINING_READ = np.dtype([("reader", "i8"), ("number", "i8"), ("article", "i4"), ("scope", "i4"), ("depth", "f4")])
_NEGATIVES = 15
_RIVALS_WITHIN = 200  # reads on the same portal
_BATCH_SPAN = 4096  # a batch from one stretch of time holds few distinct articles
_TEXTS_IN_STEPS_OF = 32  # TensorFlow compiles anew for each size


class ReadWindow:
    def __init__(self) -> None:
        self._chunks = [np.zeros(0, TRAINING_READ)]

    def add(self, candidates: Candidates, sampled: Bools, most: int) -> None:
        chunk = np.empty(len(candidates.places), TRAINING_READ)
        chunk["reader"] = [stable_key(view.user_id) for view in candidates.pageviews]
        chunk["number"], chunk["scope"] = candidates.requests.records["number"], candidates.requests.records["scope"]
        chunk["article"] = [row for row, _ in candidates.places]
        chunk["depth"] = [UNKNOWN_DEPTH if v.fraction_read is None else v.fraction_read for v in candidates.pageviews]
        self._chunks.append(chunk[candidates.first_read & sampled])
        if len(self._chunks) > 1000:
            self._chunks = [np.concatenate(self._chunks)[-most:]]

    def to_arrays(self) -> Arrays:
        return {"reads": np.concatenate(self._chunks)}

    def from_arrays(self, arrays: Arrays) -> None:
        self._chunks = [fitted(arrays["reads"], self._chunks[0])]

    def forget(self, user_ids: Sequence[str]) -> None:
        reads = np.concatenate(self._chunks)
        self._chunks = [reads[~np.isin(reads["reader"], [stable_key(user_id) for user_id in user_ids])]]

    def before(self, number: int, most: int) -> np.ndarray:
        reads = np.concatenate(self._chunks)[-most:]
        return reads[reads["number"] < number]


class Draw(NamedTuple):
    """Articles are numbered from 1, and 0 is padding."""

    history: Rows  # [examples, length], latest last
    candidates: Rows  # [examples, 1 + negatives]; the first was read


class Reads:
    """Each reader's articles in order, from TRAINING_READ records with articles from 1 to `article_count`."""

    def __init__(self, reads: Records, article_count: int, length: int, min_reads: int) -> None:
        readers, articles, scopes = reads["reader"], reads["article"], reads["scope"]
        self._length = length
        self._article_count = article_count
        by_reader = np.argsort(readers, kind="stable")
        _, self._starts, self._counts = np.unique(readers[by_reader], return_index=True, return_counts=True)
        self._articles = articles[by_reader]
        self._first = np.repeat(self._starts, self._counts)
        self._pairs = np.sort(self._first * (self._article_count + 1) + self._articles)
        enough = self._counts >= max(min_reads, 2)
        self._readers = np.flatnonzero(enough)
        # Reads with a history, in time order; and the same by portal, where their rivals lie beside them.
        places = np.argsort(by_reader)
        usable = (np.repeat(enough, self._counts) & (np.arange(len(articles)) > self._first))[places]
        self._targets, self._scopes = places[usable], scopes[usable]
        self._by_scope = np.argsort(self._scopes, kind="stable")
        self._scope_place = np.argsort(self._by_scope)

    def __len__(self) -> int:
        return len(self._targets)

    def per_article(self) -> Longs:
        """How often each article was read, from article 1 on."""
        return np.bincount(self._articles, minlength=self._article_count + 1)[1:]

    def examples(self, picked: Longs) -> tuple[Rows, Rows, Rows]:
        """Of the reads with a history, by their place in time: the history, the article and the scope."""
        targets = self._targets[picked]
        places = targets[:, None] + np.arange(-self._length, 0)
        history = np.where(places >= self._first[targets, None], self._articles[places.clip(0)], 0)
        return history, self._articles[targets], self._scopes[picked]

    def draw_next_reads(self, size: int, random: np.random.Generator, newest: int) -> Draw:
        """The negatives are what others read at that moment, so neither recency nor popularity tells them apart.

        Half of the batches come from the `newest` reads.
        """
        reach = min(max(newest, 1), len(self)) if random.random() < 0.5 else len(self)
        centre = len(self) - 1 - int(random.integers(reach))
        picked = random.integers(max(centre - _BATCH_SPAN // 2, 0), min(centre + _BATCH_SPAN // 2, len(self)), size)
        targets = self._targets[picked]
        offsets = random.integers(-_RIVALS_WITHIN, _RIVALS_WITHIN + 1, (size, _NEGATIVES))
        rivals = self._by_scope[np.clip(self._scope_place[picked, None] + offsets, 0, len(self) - 1)]
        history, _, _ = self.examples(picked)
        negatives = self._articles[self._targets[rivals]]
        seen = (negatives[:, :, None] == history[:, None, :]).any(axis=2) | (negatives == self._articles[targets, None])
        return Draw(history, np.column_stack([self._articles[targets], np.where(seen, 0, negatives)]))

    def draw_uniformly(self, size: int, random: np.random.Generator) -> Draw:
        """As published for MARS: any reader, any read article left out of their history, and any unread article."""
        readers = random.choice(self._readers, size)
        starts, ends = self._starts[readers], self._starts[readers] + self._counts[readers]
        targets = random.integers(starts, ends)
        places = ends[:, None] + np.arange(-self._length, 0)
        places -= places <= targets[:, None]
        history = np.where(places >= starts[:, None], self._articles[places.clip(0)], 0)
        negatives = random.integers(1, self._article_count + 1, size)
        pairs = starts * (self._article_count + 1) + negatives
        read = self._pairs[np.searchsorted(self._pairs, pairs).clip(max=len(self._pairs) - 1)] == pairs
        return Draw(history, np.column_stack([self._articles[targets], np.where(read, 0, negatives)]))


def deep_enough(reads: np.ndarray, min_depth: float) -> Bools:
    """A reader's last read passes whatever its depth, which is not known until they leave."""
    last = np.zeros(len(reads), np.bool_)
    last[len(reads) - 1 - np.unique(reads["reader"][::-1], return_index=True)[1]] = True
    passes: Bools = last | (reads["depth"] == UNKNOWN_DEPTH) | (reads["depth"] >= min_depth)
    return passes


def with_distinct_texts(draw: Draw, texts: np.ndarray) -> list[np.ndarray]:
    """The arguments of a text model's loss: each distinct text once, and indexes into them."""
    arguments = []
    for articles in draw:
        distinct, indexes = np.unique(np.append(0, articles), return_inverse=True)
        distinct = np.pad(distinct, (0, -len(distinct) % _TEXTS_IN_STEPS_OF))
        arguments += [texts[distinct], indexes[1:].reshape(articles.shape).astype(np.int32)]
    return arguments
