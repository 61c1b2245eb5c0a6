"""MARS's protocol: each reader's articles split at random 30/35/35, and every unread article as a candidate."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import keras
import numpy as np
from msgspec.structs import replace

from ranking.arrays import Doubles, Floats, Longs, Records, Rows
from training.data.reads import Reads, with_distinct_texts
from training.networks.fitting import Fitter, distribution, optimiser
from training.networks.mars import Mars, attend
from training.protocols.dataset import Dataset
from training.protocols.epochs import Epochs
from training.settings import TrainingSettings

CUTOFFS = (5, 10, 20, 50)
MAP_CUTOFF = 500
_MIN_DEPTH = 0.2
_HISTORY = 50
_MOST_TESTED = 5000
_MOST_VALIDATED = 200
_TRAINING, _VALIDATION, _TEST = range(3)

ScoreArticles = Callable[[Rows], Floats | Doubles]  # a history to a score for every article number


class _Reader(NamedTuple):
    training: Rows
    validation: Rows
    test: Rows


def measures(ranked: Longs, relevant: Rows) -> list[float]:
    """Recall at each cutoff, then average precision."""
    hits = np.isin(ranked[:MAP_CUTOFF], relevant)
    precisions = hits.cumsum()[hits] / (np.flatnonzero(hits) + 1)
    return [
        *(hits[:cutoff].sum() / len(relevant) for cutoff in CUTOFFS),
        precisions.sum() / min(len(relevant), MAP_CUTOFF),
    ]


def evaluate_mars(dataset: Dataset, settings: TrainingSettings, epochs: Epochs) -> dict[str, dict[str, float]]:
    random = np.random.default_rng(settings.seed)
    training, readers = _split(dataset.reads(_MIN_DEPTH), random)
    reads = Reads(training, dataset.article_count, _HISTORY, 2)
    scorers: dict[str, ScoreArticles] = {}
    fields = [field for field in ("title", "teaser", "body") if dataset.has(field)]
    variants = [(field, False) for field in fields] + [("teaser" if "teaser" in fields else fields[0], True)]
    for field, evenly in variants:
        name = f"{'mean of history' if evenly else 'MARS'} on {field}"
        words = dataset.corpus(replace(settings.text, field=field)).words
        scorers[name] = _train(name, evenly, words, reads, readers[:_MOST_VALIDATED], settings, epochs)
    popularity = np.bincount(training["article"], minlength=dataset.article_count + 1).astype(np.float64)
    scorers |= {"popularity": lambda _: popularity, "random": lambda _: random.random(len(popularity))}
    names = [*(f"recall@{cutoff}" for cutoff in CUTOFFS), f"map@{MAP_CUTOFF}"]
    return {
        name: dict(zip(names, _mean_measures(scorer, readers[:_MOST_TESTED], _TEST).round(4).tolist(), strict=True))
        for name, scorer in scorers.items()
    }


def _split(reads: Records, random: np.random.Generator) -> tuple[Records, list[_Reader]]:
    """The training reads, and the readers in random order."""
    reads = reads[np.argsort(reads["reader"], kind="stable")]
    own_reads = np.split(reads, np.flatnonzero(np.diff(reads["reader"])) + 1)
    parts = [np.digitize((random.permutation(len(own)) + 0.5) / len(own), (0.3, 0.65)) for own in own_reads]
    readers = [
        _Reader(*(own["article"][part == kind] for kind in (_TRAINING, _VALIDATION, _TEST)))
        for own, part in zip(own_reads, parts, strict=True)
    ]
    return reads[np.concatenate(parts) == _TRAINING], [readers[i] for i in random.permutation(len(readers))]


def _train(
    name: str,
    evenly: bool,
    words: Longs,
    reads: Reads,
    readers: list[_Reader],
    settings: TrainingSettings,
    epochs: Epochs,
) -> ScoreArticles:
    keras.utils.set_random_seed(settings.seed)
    with distribution().scope():
        mars = Mars(settings.mars, evenly)
        fitter = Fitter(name, mars.trainable_weights, mars.loss, optimiser())
    rows = mars.learn_words(words, np.random.default_rng(settings.seed))

    def scorer() -> ScoreArticles:
        parts = [mars(words[start : start + 1024]) for start in range(0, len(words), 1024)]
        memories, candidates = (np.concatenate(vectors) for vectors in zip(*parts, strict=True))

        def score(history: Rows) -> Floats:
            scores: Floats = attend(memories[history][None], history[None] > 0, candidates[None], evenly)[0][0].numpy()
            return scores

        return score

    epochs.train(
        mars,
        fitter,
        lambda random: with_distinct_texts(reads.draw_uniformly(settings.mars.batch, random), rows),
        len(reads),
        lambda: float(_mean_measures(scorer(), readers, _VALIDATION)[-1]),
    )
    return scorer()


def _mean_measures(score: ScoreArticles, readers: list[_Reader], part: int) -> Doubles:
    def each() -> Iterator[list[float]]:
        for reader in readers:
            ranked = np.argsort(-score(reader.training[-_HISTORY:]), kind="stable")
            yield measures(ranked[~np.isin(ranked, np.concatenate([[0], *reader[:part]]))], reader[part])

    means: Doubles = np.mean(list(each()), axis=0)
    return means
