"""The listwise network that weighs every signal and both text models."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Floats
from ranking.candidates import FEATURES
from ranking.features.context import CONTEXT
from ranking.strategies import DRIVERS, TEXT_FEATURES
from training.settings import RankerSettings

_LEAST_SPREAD = 0.2  # a feature that has not varied yet must not swamp the others once it does
_INPUTS = (*FEATURES, *TEXT_FEATURES)
# The inputs that speak for each driver, by the start of their names.
_DRIVEN_BY = {
    "taste": ("category", "same_category", "mars", "sequence", "like_", "together_history"),
    "read_next": ("follow", "precede", "together_short", "together_long"),
    "trending": ("reads_1", "reads_2", "reads_6_", "portal_reads", "onward"),
    "new": ("age", "pageviews_since", "visits_since", "skipped", "reads_8", "reads_64", "reads_ever"),
}
_DRIVER_OF_INPUT = np.array([[name.startswith(_DRIVEN_BY[d]) for d in DRIVERS] for name in _INPUTS], np.float32)


class Ranker(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, settings: RankerSettings) -> None:
        super().__init__()
        first, second = settings.hidden
        self.settings = settings
        inputs = len(_INPUTS) + len(CONTEXT)
        self.centre = self.add_weight(shape=(inputs,), initializer="zeros", trainable=False)
        self.scale = self.add_weight(shape=(inputs,), initializer="ones", trainable=False)
        self.signal_weights = self.add_weight(shape=(len(FEATURES), first), initializer="glorot_uniform")
        # The first ranker learns before there are text scores, and must then ignore them.
        self.text_weights = self.add_weight(shape=(len(TEXT_FEATURES), first), initializer="zeros")
        self.rough = self.add_weight(shape=(len(_INPUTS), 1), initializer="zeros")
        self.situation = keras.Sequential([keras.layers.Dense(32, activation="relu"), keras.layers.Dense(first)])
        self.rivals = keras.layers.Dense(second)
        self.second = self.add_weight(shape=(first, second), initializer="glorot_uniform")
        self.last = self.add_weight(shape=(second, 1), initializer="glorot_uniform")
        self(tf.zeros((1, 1, len(_INPUTS))), tf.zeros((1, len(CONTEXT))), tf.ones((1, 1), tf.bool))

    def call(self, inputs: Any, context: Any, present: Any) -> Any:
        """inputs [lists, width, features and text features], context [lists, CONTEXT], to log-probabilities."""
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
        return scores, best, tf.matmul(slopes * (chosen - mean), _DRIVER_OF_INPUT)

    def _layers_of(self, inputs: Any, context: Any, present: Any) -> tuple[Any, Any, Any]:
        """A rough linear score picks out the strong candidates, and every candidate is then judged beside those."""
        signals, split, shape = len(FEATURES), len(_INPUTS), tf.shape(present)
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
        scale = self.scale[: len(_INPUTS), None]
        return tf.concat([self.signal_weights, self.text_weights], axis=0) * scale, self.rough * scale

    def standardise(self, inputs: Floats, context: Floats) -> None:
        """From samples [candidates, FEATURES] and [lists, CONTEXT].

        Text features are left as they are: they are made to be near 1, and older examples may have none.
        """
        as_they_are = np.ones(len(TEXT_FEATURES))
        spread = np.concatenate([inputs.std(axis=0) + _LEAST_SPREAD, as_they_are, context.std(axis=0) + _LEAST_SPREAD])
        allowed = np.array([not name.startswith(self.settings.without) for name in (*_INPUTS, *CONTEXT)])
        self.centre.assign(np.concatenate([inputs.mean(axis=0), 0 * as_they_are, context.mean(axis=0)]))
        self.scale.assign(allowed / spread)


def _times(states: Any, weights: Any) -> Any:
    """[lists * width, outputs]. As one large product, which is far quicker than one for each list."""
    return tf.matmul(tf.reshape(states, (-1, weights.shape[0])), weights)
