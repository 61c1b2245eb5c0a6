"""The ranker for a page of the editors' choosing. It learns from what was shown and not opened."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ranking.features.declaration import Driver
from ranking.state.exposure import SLOTS
from serving.models.versions import ModelInputs
from training.data.examples import input_steps
from training.data.page_examples import PageExamples
from training.networks.fitting import Batch, Fitter, optimiser
from training.networks.ranker import Ranker
from training.progress import OnStep
from training.settings import TrainingSettings

FEWEST_EXAMPLES = 500
_PASSES = 8
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 1.0
_PLACE_STEP = 8.0  # or the places could not reach their weights in a short run


class PageRanker:
    """It is trained afresh in every run, which takes seconds, so no version keeps a checkpoint of it."""

    def __init__(self, settings: TrainingSettings, names: ModelInputs, reasons: Mapping[str, Driver | None]) -> None:
        self.ranker = Ranker(settings.ranker, names, reasons)
        self.is_trained = False
        self._settings = settings
        # What a place draws by itself. It takes that credit in training, and is left out of the scores.
        self._places = keras.Variable(np.zeros(1 + SLOTS, np.float32), name="places")
        self._fitter = Fitter("page ranker", [*self.ranker.trainable_weights, self._places], self._loss, optimiser())
        self._initial = [(weight, weight.numpy()) for weight in (*self.ranker.weights, self._places)]

    def fit(self, examples: PageExamples, random: Generator, on_step: OnStep) -> float:
        records, slots, batch = examples.records, examples.oldest_first(), self._settings.ranker.batch
        for weight, value in self._initial:
            weight.assign(value)
        self._fitter.forget_momentum()
        sample = records[slots[:: max(len(slots) // 2000, 1)]]
        inputs = sample["inputs"][sample["slots"] > 0] / input_steps(examples.names)
        self.ranker.standardise(inputs[:, : len(examples.names.candidate)], sample["context"])

        def draw() -> Batch:
            picked = random.choice(slots, batch)
            return [records[name][picked] for name in ("inputs", "context", "slots")]

        steps = math.ceil(self._settings.effort * _PASSES * len(slots) / batch)
        loss = self._fitter.fit(draw, steps, _LEARNING_RATE, on_step, _WEIGHT_DECAY)
        self.is_trained = math.isfinite(loss)
        return loss

    def _loss(self, inputs: Any, context: Any, slots: Any) -> Any:
        scores = self.ranker(tf.cast(inputs, tf.float32) / input_steps(self.ranker.names), context, slots > 0)
        by_place = _PLACE_STEP * tf.gather(self._places, tf.cast(slots, tf.int32))
        return -tf.reduce_mean(tf.nn.log_softmax(scores + by_place)[:, 0])
