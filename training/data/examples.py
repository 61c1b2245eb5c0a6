"""The ranker's training set: lists as they stood, each with the article that its reader went on to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from messages.events import stable_key
from ranking.arrays import Bools, Floats, Longs, Records, Rows
from ranking.candidates import FEATURES, LIST_LENGTH, Candidates
from ranking.evaluation.metrics import MISS
from ranking.evaluation.questions import OpenQuestions
from ranking.features.context import CONTEXT
from ranking.strategies import TEXT_FEATURES, ModelScores, best, follow_scores, rank
from training.settings import TrainingSettings

_STEPS_PER_UNIT = 8  # features are kept as bytes: logarithms to within 6%
_TEXT_STEPS_PER_UNIT = 16
INPUT_STEPS = np.array([_STEPS_PER_UNIT] * len(FEATURES) + [_TEXT_STEPS_PER_UNIT] * len(TEXT_FEATURES), np.float32)


class _Guess(NamedTuple):
    record: np.ndarray
    served: list[int]
    followed: list[int]


def _layout(width: int, history: int) -> np.dtype:
    return np.dtype(
        [
            ("inputs", np.int8, (len(INPUT_STEPS), width)),
            ("context", np.float32, len(CONTEXT)),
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

    def __init__(self, settings: TrainingSettings, width: int) -> None:
        self.records: Records = np.zeros(settings.ranker.examples, _layout(width, settings.history))
        self.total = 0
        self._questions: OpenQuestions[_Guess] = OpenQuestions()

    def __getstate__(self) -> object:
        return self.records[: self.total], len(self.records), self.total, self._questions

    def __setstate__(self, state: tuple[np.ndarray, int, int, OpenQuestions[_Guess]]) -> None:
        used, capacity, self.total, self._questions = state
        self.records = np.zeros(capacity, used.dtype)
        self.records[: len(used)] = used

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
        _quantise(candidates.features, _STEPS_PER_UNIT, chunk["inputs"][:, : len(FEATURES)])
        if model and model.text is not None:
            _quantise(model.text, _TEXT_STEPS_PER_UNIT, chunk["inputs"][:, len(FEATURES) :])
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


def _quantise(planes: Floats, steps_per_unit: int, out: Rows) -> None:
    steps = planes * np.float32(steps_per_unit)
    out[:] = np.rint(steps, out=steps).clip(-127, 127, out=steps).astype(np.int8).transpose(1, 0, 2)
