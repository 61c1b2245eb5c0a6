"""The listwise network that weighs every signal and both text models."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Floats
from ranking.features.declaration import DRIVERS, ByName, Driver
from serving.models.versions import ModelInputs
from training.settings import RankerSettings

_LEAST_SPREAD = 0.2  # a feature that has not varied yet must not swamp the others once it does
_COLUMN = "column"


class Ranker(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, settings: RankerSettings, names: ModelInputs, reasons: Mapping[str, Driver | None]) -> None:
        super().__init__()
        first, second = settings.hidden
        self.settings = settings
        self.names = names
        self._signals, self._split = len(names.candidate), len(names.candidate) + len(names.text)
        self._speaks_for = np.array(
            [[reasons.get(name) == driver for driver in DRIVERS] for name in (*names.candidate, *names.text)],
            np.float32,
        )
        inputs = self._split + len(names.context)
        self.centre = self.add_weight(shape=(inputs,), initializer="zeros", trainable=False)
        self.scale = self.add_weight(shape=(inputs,), initializer="ones", trainable=False)
        self.signal_weights = self.add_weight(shape=(self._signals, first), initializer="glorot_uniform")
        # The first ranker learns before there are text scores, and must then ignore them.
        self.text_weights = self.add_weight(shape=(len(names.text), first), initializer="zeros")
        self.rough = self.add_weight(shape=(self._split, 1), initializer="zeros", name=f"rough_{_COLUMN}")
        self.situation = keras.Sequential([keras.layers.Dense(32, activation="relu"), keras.layers.Dense(first)])
        self.rivals = keras.layers.Dense(second)
        self.second = self.add_weight(shape=(first, second), initializer="glorot_uniform")
        self.last = self.add_weight(shape=(second, 1), initializer="glorot_uniform", name=f"last_{_COLUMN}")
        self(tf.zeros((1, 1, self._split)), tf.zeros((1, len(names.context))), tf.ones((1, 1), tf.bool))

    def call(self, inputs: Any, context: Any, present: Any) -> Any:
        """inputs [lists, width, features and text features], context [lists, context], to log-probabilities."""
        return self._layers_of(inputs, context, present)[0]

    def explain(self, inputs: Any, context: Any, present: Any, count: Any) -> tuple[Any, Any, Any]:
        """The scores, the positions of the `count` best, and what each of the DRIVERS adds to those.

        An input adds its distance from the list's mean, times the slope of the score along it.
        """
        scores, first, second = self._layers_of(inputs, context, present)
        best = tf.math.top_k(scores, count, sorted=False).indices
        chosen, first, second = (tf.gather(part, best, batch_dims=1) for part in (inputs, first, second))
        weights, rough = self._scaled_weights()
        slopes = tf.matmul(tf.sign(second), tf.transpose(self.second * tf.transpose(self.last))) * tf.sign(first)
        slopes = tf.matmul(slopes, tf.transpose(weights)) + rough[:, 0]
        shares = tf.expand_dims(tf.cast(present, tf.float32), 1)
        mean = tf.matmul(tf.math.divide_no_nan(shares, tf.reduce_sum(shares, 2, keepdims=True)), inputs)
        return scores, best, tf.matmul(slopes * (chosen - mean), self._speaks_for)

    def _layers_of(self, inputs: Any, context: Any, present: Any) -> tuple[Any, Any, Any]:
        """A rough linear score picks out the strong candidates, and every candidate is then judged beside those."""
        signals, split, shape = self._signals, self._split, tf.shape(present)
        weights, rough_weights = self._scaled_weights()
        rough = tf.reshape(_times(inputs, rough_weights), shape) + tf.where(present, 0.0, -1e4)
        strength = tf.expand_dims(tf.nn.softmax(rough), 1)

        def typical(states: Any) -> Any:
            return tf.squeeze(tf.matmul(strength, states), 1)

        def layer(states: Any, matrix: Any, offsets: Any) -> Any:
            product = tf.reshape(_times(states, matrix), tf.concat([shape, matrix.shape[1:]], 0))
            return tf.nn.relu(product + tf.expand_dims(offsets, 1))

        centre, scale = (tf.concat([part[split:], part[:signals]], 0) for part in (self.centre, self.scale))
        situation = self.situation((tf.concat([context, typical(inputs)[:, :signals]], 1) - centre) * scale)
        first = layer(inputs, weights, situation - tf.matmul(self.centre[None, :split], weights))
        second = layer(first, self.second, self.rivals(typical(first)))
        return tf.nn.log_softmax(tf.reshape(_times(second, self.last), shape) + rough), first, second

    def _scaled_weights(self) -> tuple[Any, Any]:
        """The weights are scaled instead of the inputs, of which there are far more."""
        scale = self.scale[: self._split, None]
        return tf.concat([self.signal_weights, self.text_weights], axis=0) * scale, self.rough * scale

    def muon(self) -> Any:
        """An optimiser that moves a matrix along all of its directions alike. Biases and columns take Adam's steps."""
        return keras.optimizers.Muon(weight_decay=None, adam_weight_decay=None, exclude_layers=[_COLUMN])

    def standardise(self, inputs: Floats, context: Floats) -> None:
        """From samples [candidates, features] and [lists, context].

        Text features are left as they are: they are made to be near 1, and older examples may have none.
        """
        as_they_are = np.ones(len(self.names.text))
        spread = np.concatenate([inputs.std(axis=0) + _LEAST_SPREAD, as_they_are, context.std(axis=0) + _LEAST_SPREAD])
        allowed = np.array([not name.startswith(self.settings.without) for name in self._all_names()])
        self.centre.assign(np.concatenate([inputs.mean(axis=0), 0 * as_they_are, context.mean(axis=0)]))
        self.scale.assign(allowed / spread)

    def typical(self) -> dict[str, float]:
        return dict(zip(self._all_names(), self.centre.numpy().tolist(), strict=True))

    def adopt(self, other: Ranker) -> None:
        """Takes over what a ranker of other features has learned. A feature that it lacked starts with no weight."""
        rows, other_rows = self._named_rows(), other._named_rows()
        for own, theirs in zip(self.weights, other.weights, strict=True):
            values = theirs.numpy()
            own.assign(ByName(other_rows[id(theirs)], rows[id(own)])(values) if id(own) in rows else values)

    def _all_names(self) -> tuple[str, ...]:
        return *self.names.candidate, *self.names.text, *self.names.context

    def _named_rows(self) -> dict[int, tuple[str, ...]]:
        """By the identity of each weight that has a row for each of some features."""
        names = self.names
        return {
            id(self.centre): self._all_names(),
            id(self.scale): self._all_names(),
            id(self.signal_weights): names.candidate,
            id(self.text_weights): names.text,
            id(self.rough): (*names.candidate, *names.text),
            id(self.situation.layers[0].kernel): (*names.context, *names.candidate),
        }


def _times(states: Any, weights: Any) -> Any:
    """[lists * width, outputs]. As one large product, which is far quicker than one for each list."""
    return tf.matmul(tf.reshape(states, (-1, weights.shape[0])), weights)
