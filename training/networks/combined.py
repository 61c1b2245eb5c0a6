"""The networks as one model version: how they are joined for serving, saved and restored."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from numpy.random import Generator

from ranking.features.affinity import AFFINITIES
from ranking.features.context import CONTEXT
from ranking.features.declaration import Features
from ranking.features.showings import PAGE_FEATURES
from ranking.features.text import TEXT_FEATURES
from ranking.registry import BUILT_IN
from serving.models.versions import ModelInputs
from serving.vectors.index import MARS_CANDIDATE, MARS_HISTORY, SEQUENCE, SPACES
from training.data.examples import input_steps
from training.data.page_examples import PageExamples
from training.networks.checkpoints import NetworkCheckpoint
from training.networks.export import Signature, write_saved_model
from training.networks.fitting import Batch, Fitter, distribution, optimiser
from training.networks.mars import Mars, attend
from training.networks.page_ranker import PageRanker
from training.networks.ranker import Ranker
from training.networks.sequence import SequenceModel
from training.progress import OnStep
from training.ranker_plan import RankerPlan
from training.settings import TrainingSettings

_LEAST_KEPT = -16.0  # in an example


class Networks:
    """With `sentence_dimensions` 0 there is only the ranker."""

    def __init__(self, settings: TrainingSettings, sentence_dimensions: int, features: Features = BUILT_IN) -> None:
        self.inputs = ModelInputs.of(features)
        self.settings = settings
        self.sentence_dimensions = sentence_dimensions
        self.dimensions = 0
        self._reasons = features | TEXT_FEATURES | PAGE_FEATURES
        self._pages: PageRanker | None = None
        keras.utils.set_random_seed(settings.seed)
        with distribution().scope():
            self.ranker = Ranker(settings.ranker, self.inputs, self._reasons)
            self._layers = {"ranker": self.ranker}
            self.fitters = {"ranker": self._fitter("ranker", self._ranker_loss, optimiser())}
            self._long_run = self._fitter("ranker", self._ranker_loss, self.ranker.muon())
            if sentence_dimensions:
                self.mars = self._layers["mars"] = Mars(settings.mars)
                self.sequence = SequenceModel(settings.sequence, sentence_dimensions, settings.history)
                self._layers["sequence"] = self.sequence
                self.fitters["mars"] = self._fitter("mars", self.mars.loss, optimiser())
                sequence_optimiser = optimiser(settings.sequence.optimiser, weight_decay=0.05)
                self.fitters["sequence"] = self._fitter("sequence", self.sequence.loss, sequence_optimiser)
                self.dimensions = max(settings.mars.dimensions, self.sequence.dimensions)
        self._checkpoints = {
            name: NetworkCheckpoint(name, self._layers[name], fitter.optimiser) for name, fitter in self.fitters.items()
        }

    def save(self, folder: Path) -> None:
        """A SavedModel to serve, and beside it all that training needs to go on."""
        signatures, layers = self._signatures(), list(self._layers.values())
        if self._pages and self._pages.is_trained:
            score, specs = signatures["score"]
            showings = tf.TensorSpec((len(PAGE_FEATURES), None, None), tf.float32)
            signatures["page"] = Signature(
                partial(_order_page, score, self._pages.ranker), specs | {"showings": showings}
            )
            layers.append(self._pages.ranker)
        write_saved_model(folder, signatures, [weight for layer in layers for weight in layer.weights])
        for checkpoint in self._checkpoints.values():
            checkpoint.write(folder)

    def restore(self, folder: Path | None, trained_on: ModelInputs | None = None) -> bool:
        """From a saved version, or else afresh. Returns whether the ranker goes on from that version's.

        `trained_on` are the inputs of that version's ranker.
        """
        for name in self._checkpoints.keys() - {"ranker"}:
            self._checkpoints[name].read(folder)
        if not trained_on or trained_on == self.inputs:
            return self._checkpoints["ranker"].read(folder)
        self.reset_ranker()
        earlier, its_optimiser = Ranker(self.settings.ranker, trained_on, {}), optimiser()
        its_optimiser.build(earlier.trainable_weights)
        if fits := NetworkCheckpoint("ranker", earlier, its_optimiser).read(folder):
            self.ranker.adopt(earlier)
        return fits

    def reset_ranker(self) -> None:
        self._checkpoints["ranker"].reset()

    def fit_ranker(self, draw: Callable[[], Batch], plan: RankerPlan, on_step: OnStep) -> float:
        fitter = self._long_run if plan.is_long else self.fitters["ranker"]
        if plan.is_long:
            fitter.forget_momentum()  # no version stores it, so a restart must make no difference
        return fitter.fit(draw, plan.steps, plan.learning_rate, on_step, plan.weight_decay)

    def fit_page_ranker(self, examples: PageExamples, random: Generator, on_step: OnStep) -> float:
        if not self._pages:
            keras.utils.set_random_seed(self.settings.seed)
            with distribution().scope():
                self._pages = PageRanker(self.settings, examples.names, self._reasons)
        return self._pages.fit(examples, random, on_step)

    @property
    def showings(self) -> tuple[str, ...]:
        """The features that only the page ranker takes, if there is one."""
        return tuple(PAGE_FEATURES) if self._pages and self._pages.is_trained else ()

    def typical(self) -> dict[str, float]:
        return (self._pages.ranker.typical() if self._pages else {}) | self.ranker.typical()

    def score(self, **inputs: Any) -> dict[str, Any]:
        """As the saved version would."""
        return self._signatures()["score"].function(**{name: tf.constant(array) for name, array in inputs.items()})

    def is_finite(self) -> bool:
        return all(checkpoint.is_finite() for checkpoint in self._checkpoints.values())

    def _fitter(self, name: str, loss: Any, chosen: Any) -> Fitter:
        return Fitter(name, self._layers[name].trainable_weights, loss, chosen)

    def _ranker_loss(self, inputs: Any, context: Any, candidates: Any, label: Any) -> Any:
        scores = self.ranker(
            tf.cast(tf.transpose(inputs, (0, 2, 1)), tf.float32) / input_steps(self.inputs), context, candidates > 0
        )
        return -tf.reduce_mean(tf.reduce_sum(scores * tf.one_hot(label, tf.shape(scores)[1]), axis=1))

    def _signatures(self) -> dict[str, Signature]:
        specs = {
            "features": tf.TensorSpec((len(self.inputs.candidate), None, None), tf.float32),
            "context": tf.TensorSpec((None, len(CONTEXT)), tf.float32),
            "candidates": tf.TensorSpec((None, None), tf.int32),
            "explained": tf.TensorSpec((), tf.int32),
        }
        if not self.dimensions:
            return {"score": Signature(self._score_without_text, specs)}
        specs["history"] = tf.TensorSpec((None, self.settings.history), tf.int32)
        specs["vectors"] = tf.TensorSpec((None, SPACES, self.dimensions), tf.float32)
        specs["affinities"] = tf.TensorSpec((len(AFFINITIES), None, None), tf.float32)
        texts = {
            "words": tf.TensorSpec((None, self.settings.text.tokens), tf.int64),
            "sentences": tf.TensorSpec((None, self.sentence_dimensions), tf.float32),
        }
        return {"score": Signature(self._score, specs), "embed": Signature(self.embed, texts)}

    def embed(self, words: Any, sentences: Any) -> dict[str, Any]:
        spaces = (*self.mars(words), self.sequence.embed(sentences))
        return {"vectors": tf.stack([self._padded(vectors) for vectors in spaces], axis=1)}

    def _padded(self, vectors: Any) -> Any:
        return tf.pad(vectors, ((0, 0), (0, self.dimensions - vectors.shape[-1])))

    def _score_without_text(self, features: Any, context: Any, candidates: Any, explained: Any) -> dict[str, Any]:
        return self._rank(features, context, candidates, explained, _no_text(candidates))

    def _rank(self, features: Any, context: Any, candidates: Any, explained: Any, text: Any) -> dict[str, Any]:
        inputs = tf.transpose(tf.concat([features, text], axis=0), (1, 2, 0))
        fused, best, drivers = self.ranker.explain(inputs, context, candidates > 0, explained)
        return {"fused": fused, "best": best, "drivers": drivers}

    def _score(
        self, features: Any, context: Any, candidates: Any, explained: Any, history: Any, vectors: Any, affinities: Any
    ) -> dict[str, Any]:
        """`candidates` and `history` index `vectors`, where an article without any has zeros."""
        has_vectors = tf.reduce_any(vectors != 0, axis=(1, 2))
        present = tf.gather(has_vectors, history)
        scorable = tf.cast(tf.gather(has_vectors, candidates) & tf.reduce_any(present, 1, keepdims=True), tf.float32)
        spaces = tf.unstack(vectors, axis=1)
        memory = tf.gather(spaces[MARS_HISTORY], history)
        mars, _, _ = attend(memory, present, tf.gather(spaces[MARS_CANDIDATE], candidates))
        meanings = spaces[SEQUENCE][:, : self.sequence.dimensions]
        read, offered = tf.gather(meanings, history), tf.gather(meanings, candidates)
        prediction = self.sequence(read, present)
        probes = {
            "sequence": self.sequence.probe(prediction),
            "like_current": 3 * read[:, -1],
            "like_recent": 3 * tf.math.l2_normalize(tf.reduce_sum(read, 1), -1),
        }
        likeness = tf.matmul(tf.stack(list(probes.values()), axis=1), offered, transpose_b=True)
        planes = {"mars": 2 * mars} | dict(zip(probes, tf.unstack(likeness, axis=1), strict=True))
        planes |= dict(zip(AFFINITIES, tf.unstack(affinities), strict=True))
        # Only differences within a list mean anything, and the scores' level drifts from version to version.
        scorable = tf.expand_dims(scorable, 0)
        scores = tf.stack([planes[name] for name in TEXT_FEATURES if name != "has_text"]) * scorable
        scores -= tf.math.divide_no_nan(*(tf.reduce_sum(part, 2, keepdims=True) for part in (scores, scorable)))
        text = tf.concat([scorable, scores * scorable], axis=0)
        outputs = self._rank(features, context, candidates, explained, text)
        return outputs | {"text": text, "prediction": self._padded(prediction)}


def _order_page(score: Callable[..., dict[str, Any]], ranker: Ranker, showings: Any, **inputs: Any) -> dict[str, Any]:
    outputs, candidates = score(**inputs), inputs["candidates"]
    text = outputs["text"] if "text" in outputs else _no_text(candidates)
    planes = tf.concat([inputs["features"], showings, tf.maximum(outputs["fused"], _LEAST_KEPT)[None], text], axis=0)
    fused, best, drivers = ranker.explain(
        tf.transpose(planes, (1, 2, 0)), inputs["context"], candidates > 0, inputs["explained"]
    )
    return outputs | {"fused": fused, "best": best, "drivers": drivers, "next_read": outputs["fused"]}


def _no_text(candidates: Any) -> Any:
    return tf.zeros((len(TEXT_FEATURES), *tf.unstack(tf.shape(candidates))))
