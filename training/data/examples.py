"""The ranker's training set: lists as they stood, each with the article that its reader went on to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from messages.events import stable_key
from ranking.arrays import Bools, Floats, Longs, Records
from ranking.candidates import Candidates
from ranking.evaluation.metrics import MISS
from ranking.evaluation.questions import OpenQuestions
from ranking.features.declaration import ByName
from ranking.sources.protocol import LIST_LENGTH
from ranking.stored import Arrays, packed, restore, to_arrays, unpacked
from ranking.strategies import ModelScores, best, follow_scores, rank
from serving.models.versions import ModelInputs
from training.settings import TrainingSettings

_STEPS_PER_UNIT = 8  # features are kept as bytes: logarithms to within 6%
_TEXT_STEPS_PER_UNIT = 16


def input_steps(names: ModelInputs) -> Floats:
    """What each plane of an example's `inputs` is to be divided by."""
    return np.repeat(
        np.array([_STEPS_PER_UNIT, _TEXT_STEPS_PER_UNIT], np.float32), [len(names.candidate), len(names.text)]
    )


class _Guess(NamedTuple):
    record: np.ndarray
    served: list[int]
    followed: list[int]


def _layout(names: ModelInputs, width: int, history: int) -> np.dtype:
    return np.dtype(
        [
            ("inputs", np.int8, (len(names.candidate) + len(names.text), width)),
            ("context", np.float32, len(names.context)),
            ("candidates", np.int32, width),
            ("history", np.int32, history),
            ("label", np.int32),  # the position of the article that was read
            ("served_rank", np.int32),  # its rank in the list of the version that was live
            ("follow_rank", np.int32),
            ("number", np.int64),  # of the pageview that read it
            ("reader", np.int64),  # 0 once they are deleted
        ]
    )


class Examples:
    """A ring of the newest examples. Text scores are those of the version then live, which had not seen the click."""

    def __init__(self, settings: TrainingSettings, width: int, names: ModelInputs) -> None:
        self.names = names
        self.records: Records = np.zeros(settings.ranker.examples, _layout(names, width, settings.history))
        self.total = 0
        self._questions = OpenQuestions[_Guess]()

    def to_arrays(self) -> Arrays:
        own = {"records": self.records[: self.total], "total": packed(self.total), "names": packed(self.names)}
        return own | to_arrays(self._questions)

    def from_arrays(self, arrays: Arrays) -> None:
        stored, total = arrays["records"], unpacked(arrays["total"], int)
        names = unpacked(arrays["names"], ModelInputs)
        if names == self.names and len(stored) == min(total, len(self.records)):
            self.records[: len(stored)], self.total = stored, total
            restore(self._questions, arrays, (_Guess,))
        else:
            self._carry_over(
                stored[np.arange(max(total - min(len(stored), len(self.records)), 0), total) % len(stored)], names
            )

    def _carry_over(self, oldest_first: Records, names: ModelInputs) -> None:
        """To other features, or a ring of another size. A new feature is 0 in the examples from before it."""
        own, self.total = self.records[: len(oldest_first)], len(oldest_first)
        for field in set(own.dtype.names or ()) - {"inputs", "context"}:
            own[field] = oldest_first[field]
        inputs = ByName((*names.candidate, *names.text), (*self.names.candidate, *self.names.text))
        own["inputs"] = inputs(oldest_first["inputs"], axis=1)
        own["context"] = ByName(names.context, self.names.context)(oldest_first["context"], axis=1)

    def oldest_first(self) -> Longs:
        slots = np.arange(max(self.total - len(self.records), 0), self.total) % len(self.records)
        kept: Longs = slots[self.records["reader"][slots] != 0]
        return kept

    def forget(self, user_ids: Sequence[str]) -> None:
        used = self.records[: self.total]
        used[np.isin(used["reader"], [stable_key(user_id) for user_id in user_ids])] = 0
        for user_id in user_ids:
            self._questions.forget(user_id)

    def add(
        self, candidates: Candidates, model: ModelScores | None, sampled: Bools, settings: TrainingSettings
    ) -> None:
        chunk = np.zeros(len(candidates.places), self.records.dtype)
        split = len(self.names.candidate)
        chunk["inputs"][:, :split] = quantised(candidates.features, _STEPS_PER_UNIT).transpose(1, 0, 2)
        if model and model.text is not None:
            chunk["inputs"][:, split:] = quantised(model.text, _TEXT_STEPS_PER_UNIT).transpose(1, 0, 2)
        chunk["context"], chunk["candidates"] = candidates.context, candidates.articles
        chunk["history"] = candidates.histories(settings.history, settings.min_depth)
        served = rank("fused", candidates, model, LIST_LENGTH).positions.tolist()
        followed = best(follow_scores(candidates), candidates.requests.records["count"], LIST_LENGTH)[0].tolist()
        numbers, first_reads = candidates.requests.records["number"].tolist(), candidates.first_read.tolist()
        for i in np.flatnonzero(sampled).tolist():
            guess = _Guess(chunk[i : i + 1].copy(), served[i], followed[i])  # a view would keep the whole chunk alive
            view = candidates.pageviews[i]
            if earlier := self._questions.advance(view, first_reads[i], guess):
                self._label(earlier, candidates.places[i][0], numbers[i], stable_key(view.user_id))

    def _label(self, guess: _Guess, article: int, number: int, reader: int) -> None:
        offered = guess.record["candidates"][0].tolist()
        if article in offered:
            label, slot = offered.index(article), self.total % len(self.records)
            self.records[slot] = guess.record[0]
            record = self.records[slot]
            record["label"], record["number"], record["reader"] = label, number, reader
            record["served_rank"], record["follow_rank"] = rank_in(guess.served, label), rank_in(guess.followed, label)
            self.total += 1


def rank_in(positions: list[int], label: int) -> int:
    return positions.index(label) + 1 if label in positions else MISS


def quantised(values: Floats, steps_per_unit: Floats | int) -> Records:
    steps = values * steps_per_unit
    rounded: Records = np.rint(steps, out=steps).clip(-127, 127, out=steps).astype(np.int8)
    return rounded
