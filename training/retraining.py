"""One training run: go on from the newest version, and publish the result only if it is no worse."""

import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.random import Generator

from messages.errors import UserError
from messages.problems import Problem
from ranking.arrays import Doubles, Longs, Rows
from ranking.evaluation.metrics import MISS, gains
from ranking.features.affinity import AFFINITIES
from ranking.features.declaration import ByName, Features
from ranking.features.text import TEXT_FEATURES
from ranking.sources.protocol import LIST_LENGTH
from ranking.state.catalogue import Catalogue
from serving.models.versions import FORMAT_VERSION, Manifest, ModelFolder
from serving.text.sentences import download
from serving.text.texts import ArticleText, sentence_encoder
from serving.vectors.embedder import TextStore
from training.data.corpus import Corpus
from training.data.examples import Examples, input_steps
from training.data.page_examples import PageExamples
from training.data.reads import Draw, Reads, ReadWindow, deep_enough, with_distinct_texts
from training.gate import RECORD_LENGTH, has_lost_to_follow, is_worse, reciprocal_ranks
from training.networks import page_ranker
from training.networks.combined import Networks
from training.networks.fitting import Batch, side_by_side
from training.progress import OnStep
from training.ranker_plan import plan_ranker
from training.settings import TrainingSettings

log = logging.getLogger(__name__)

_MOST_HELD_OUT = 1000
_FEWEST_EXAMPLES = 50
_FEWEST_READS = 50
_MOST_TEXTS = 100_000
_FEWEST_TEXT_STEPS, _MOST_TEXT_STEPS = 20, 300


class TrainingData(NamedTuple):
    features: Features
    catalogue: Catalogue
    text_store: TextStore
    reads: ReadWindow
    examples: Examples
    pages: PageExamples
    now_ms: int
    pageviews: int
    new_pageviews: int  # of the sampled readers
    trained_at: int  # the pageviews at the run before


class Retraining:
    def __init__(
        self, settings: TrainingSettings, models: ModelFolder, on_step: OnStep, logs: Path | None, may_omit_text: bool
    ) -> None:
        self.problem: Problem | None = None  # of the last run
        self._may_omit_text = may_omit_text
        self._settings = settings
        self._models = models
        self._on_step = on_step
        self._encoder = sentence_encoder(settings.text)
        self._networks: Networks | None = None
        self._board = tf.summary.create_file_writer(str(logs)) if logs else tf.summary.create_noop_writer()

    def run(self, data: TrainingData) -> Manifest | None:
        """The new version, or None if nothing has changed."""
        slots = data.examples.oldest_first()
        held = min(len(slots) // 10, _MOST_HELD_OUT, data.new_pageviews // 10)
        learning, holdout = slots[: len(slots) - held], data.examples.records[slots[len(slots) - held :]]
        reads, corpus = self._text_data(data, int(holdout["number"][0]) if held else data.pageviews)
        live, self.problem = self._models.newest(), None
        if corpus is not None and not self._has_encoder(live):
            corpus = None
        if corpus is None and len(learning) < _FEWEST_EXAMPLES:
            return None

        networks = self._networks_for(data.features, corpus is not None or bool(live and live.dimensions))
        has_weights = (
            networks.restore(self._models.path / str(live.version), live.inputs) if live else networks.restore(None)
        )
        has_ranker = bool(live and live.ranks) and not has_lost_to_follow(data.examples.records[slots[-RECORD_LENGTH:]])
        for_text, for_ranker, for_pages = np.random.default_rng([self._settings.seed, data.pageviews]).spawn(3)
        figures = side_by_side(
            partial(self._fit_text_models, networks, reads, corpus, data, for_text),
            partial(self._fit_ranker, networks, data, learning, has_ranker and has_weights, for_ranker),
            self._on_step,
        )
        if not networks.is_finite():
            log.warning("Training gave values that are not numbers; the live version stays")
            return None

        new, (served, followed) = self._reciprocal_ranks(networks, holdout, data), reciprocal_ranks(holdout)
        # A ranker with a good record is only ever replaced by one that is no worse, and never by `follow`.
        ranks = has_ranker or (len(learning) >= _FEWEST_EXAMPLES and not is_worse(new, followed))
        new = new if ranks else followed
        if held:
            figures |= {"holdout MRR": float(new.mean()), "holdout MRR of the live version": float(served.mean())}
        self._report(figures, data.pageviews)
        if live and is_worse(new, served):
            log.info("The live version stays: MRR %.3f against the new one's %.3f", served.mean(), new.mean())
            return None
        if len(data.pages.oldest_first()) >= page_ranker.FEWEST_EXAMPLES:
            figures["page ranker loss"] = networks.fit_page_ranker(data.pages, for_pages, self._on_step)
        return self._publish(networks, data.now_ms, ranks, figures)

    def _has_encoder(self, live: Manifest | None) -> bool:
        """A ranker without text is better than no model, but it must not replace the text models that there are."""
        try:
            download(self._settings.text.encoder)
        except UserError as error:
            if not self._may_omit_text or (live and live.dimensions):
                raise
            self.problem = Problem("encoder_unavailable", f"The ranker trains without text. {error}")
            log.warning("%s", self.problem.cause)
        return self.problem is None

    def _text_data(self, data: TrainingData, before: int) -> tuple[Reads, Corpus | None]:
        settings = self._settings
        window = data.reads.before(before, settings.window_pageviews)
        window = window[deep_enough(window, settings.min_depth)]
        numbers, texts = _number_texts(data, window["article"][::-1])
        window = window[numbers[window["article"]] > 0]
        window["article"] = numbers[window["article"]]
        reads = Reads(window, len(texts), settings.history, settings.min_pageviews)
        return reads, Corpus(texts, settings.text.tokens, self._encoder) if len(reads) >= _FEWEST_READS else None

    def _networks_for(self, features: Features, has_text: bool) -> Networks:
        sentence_dimensions = self._encoder.dimensions if has_text else 0
        if self._networks is None or self._networks.sentence_dimensions != sentence_dimensions:
            self._networks = Networks(self._settings, sentence_dimensions, features)
        return self._networks

    def _text_steps(self, reads: int, new: int, batch: int) -> int:
        steps = min(3 * new, 2 * reads) / batch
        return math.ceil(self._settings.effort * min(max(steps, _FEWEST_TEXT_STEPS), _MOST_TEXT_STEPS))

    def _fit_text_models(
        self,
        networks: Networks,
        reads: Reads,
        corpus: Corpus | None,
        data: TrainingData,
        random: Generator,
        on_step: OnStep,
    ) -> dict[str, float]:
        if corpus is None:
            return {}
        mars, sequence = self._settings.mars, self._settings.sequence
        rows = networks.mars.learn_words(corpus.words, random)
        networks.sequence.learn_space(corpus.sentences[1:], reads.per_article())

        def fit(name: str, draw: Callable[[], Draw], texts: np.ndarray, batch: int, rate: float) -> float:
            steps = self._text_steps(len(reads), data.new_pageviews, batch)
            return networks.fitters[name].fit(lambda: with_distinct_texts(draw(), texts), steps, rate, on_step)

        def next_reads(batch: int) -> Callable[[], Draw]:
            return partial(reads.draw_next_reads, batch, random, data.new_pageviews)

        draw = next_reads(mars.batch) if mars.negatives == "live" else partial(reads.draw_uniformly, mars.batch, random)
        return {
            "MARS loss": fit("mars", draw, rows, mars.batch, mars.learning_rate),
            "sequence loss": fit(
                "sequence", next_reads(sequence.batch), corpus.sentences, sequence.batch, sequence.learning_rate
            ),
        }

    def _fit_ranker(
        self, networks: Networks, data: TrainingData, slots: Longs, goes_on: bool, random: Generator, on_step: OnStep
    ) -> dict[str, float]:
        if len(slots) < _FEWEST_EXAMPLES:
            return {}
        settings, records = self._settings.ranker, data.examples.records
        new = np.count_nonzero(records["number"][slots] >= data.trained_at)
        plan = plan_ranker(self._settings, len(slots), int(new), goes_on)
        if plan.afresh:
            networks.reset_ranker()
        sample = records[slots[:: max(len(slots) // 2000, 1)]]
        inputs = sample["inputs"].transpose(0, 2, 1)[sample["candidates"] > 0]
        networks.ranker.standardise((inputs / input_steps(networks.inputs))[:, : len(data.features)], sample["context"])

        def draw() -> Batch:
            picked = slots[plan.draw(len(slots), settings.batch, random)]
            return [records[name][picked] for name in ("inputs", "context", "candidates", "label")]

        return {"ranker loss": networks.fit_ranker(draw, plan, on_step)}

    def _reciprocal_ranks(self, networks: Networks, holdout: np.ndarray, data: TrainingData) -> Doubles:
        """Of the new version as it would be served."""
        if not len(holdout):
            return np.zeros(0)
        planes = holdout["inputs"].transpose(1, 0, 2) / input_steps(networks.inputs)[:, None, None]
        inputs = {
            "features": planes[: len(data.features)],
            "context": holdout["context"],
            "candidates": holdout["candidates"],
        }
        if networks.dimensions:
            rows = np.unique(np.concatenate([[0], holdout["candidates"].ravel(), holdout["history"].ravel()]))
            numbers, texts = _number_texts(data, rows)
            corpus = Corpus(texts, self._settings.text.tokens, self._encoder)
            vectors = networks.embed(corpus.words, corpus.sentences)["vectors"].numpy()
            vectors[0] = 0
            inputs |= {
                name: np.searchsorted(rows, holdout[name]).astype(np.int32) for name in ("candidates", "history")
            }
            inputs["vectors"] = vectors[numbers[rows]]
            # Affinities take whole histories, so they are as they were served.
            inputs["affinities"] = ByName(list(TEXT_FEATURES), list(AFFINITIES))(planes[len(data.features) :])
        scores = networks.score(**inputs, explained=np.array(1, np.int32))["fused"].numpy()
        ranks = (scores >= scores[np.arange(len(scores)), holdout["label"], None]).sum(axis=1)
        ranks[ranks > LIST_LENGTH] = MISS
        return gains(ranks)["mrr"]

    def _report(self, figures: dict[str, float], step: int) -> None:
        with self._board.as_default(step=step):
            for name, value in figures.items():
                tf.summary.scalar(name, value)
        self._board.flush()

    def _publish(self, networks: Networks, now_ms: int, ranks: bool, figures: dict[str, float]) -> Manifest:
        manifest = Manifest(
            version=self._models.next_version(),
            trained_through_ms=now_ms,
            inputs=networks.inputs,
            ranks=ranks,
            dimensions=networks.dimensions,
            history=self._settings.history,
            min_depth=self._settings.min_depth,
            text=self._settings.text,
            holdout_mrr=figures.get("holdout MRR"),
            previous_mrr=figures.get("holdout MRR of the live version"),
            format=FORMAT_VERSION,
            typical=networks.typical(),
            showings=networks.showings,
        )
        with self._models.drafting(manifest) as folder:
            networks.save(folder)
        self._models.prune(self._settings.keep_versions)
        log.info("Version %d: %s", manifest.version, ", ".join(f"{name} {x:.3f}" for name, x in figures.items()))
        return manifest


def _number_texts(data: TrainingData, rows: Rows) -> tuple[Rows, list[ArticleText]]:
    """Numbers from 1, by article row, for the first of `rows` that have a text; and those texts."""
    distinct = rows[np.sort(np.unique(rows, return_index=True)[1])]
    texts = [data.text_store.get(key) for key in data.catalogue.facts["key"][distinct].tolist()]
    with_text = [i for i, text in enumerate(texts) if text][:_MOST_TEXTS]
    numbers = np.zeros(len(data.catalogue), np.int32)
    numbers[distinct[with_text]] = np.arange(1, len(with_text) + 1)
    return numbers, [text for text in texts if text][:_MOST_TEXTS]
