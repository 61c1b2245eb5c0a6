"""The listwise network that weighs every signal and both text models."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Floats
from ranking.context import CONTEXT
from ranking.engine import FEATURES
from ranking.strategies import TEXT_FEATURES
from training.settings import RankerSettings

_LEAST_SPREAD = 0.2  # a feature that has not varied yet must not swamp the others once it does


class Ranker(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, settings: RankerSettings) -> None:
        super().__init__()
        first, second = settings.hidden
        self.settings = settings
        inputs = len(FEATURES) + len(CONTEXT)
        self.centre = self.add_weight(shape=(inputs,), initializer="zeros", trainable=False)
        self.scale = self.add_weight(shape=(inputs,), initializer="ones", trainable=False)
        self.signal_weights = self.add_weight(shape=(len(FEATURES), first), initializer="glorot_uniform")
        # The first ranker learns before there are text scores, and must then ignore them.
        self.text_weights = self.add_weight(shape=(len(TEXT_FEATURES), first), initializer="zeros")
        self.rough = self.add_weight(shape=(len(FEATURES), 1), initializer="zeros")
        self.situation = keras.Sequential([keras.layers.Dense(32, activation="relu"), keras.layers.Dense(first)])
        self.rivals = keras.layers.Dense(second)
        self.second = keras.layers.Dense(second, use_bias=False)
        self.last = keras.layers.Dense(1, use_bias=False)
        shapes = (1, 1, len(FEATURES)), (1, 1, len(TEXT_FEATURES)), (1, len(CONTEXT))
        self(*map(tf.zeros, shapes), tf.ones((1, 1), tf.bool))

    def call(self, features: Any, text: Any, context: Any, present: Any) -> Any:
        """features [lists, width, FEATURES], text [lists, width, TEXT_FEATURES], context [lists, CONTEXT].

        A rough linear score picks out the strong candidates, and every candidate is then judged beside those.
        """
        split = len(FEATURES)
        centre, scale = self.centre[:split], self.scale[:split]
        absent = tf.where(present, 0.0, -1e4)
        # The weights are scaled instead of the features, of which there are far more.
        rough = tf.matmul(features, self.rough * scale[:, None])[..., 0] + absent
        strength = tf.nn.softmax(rough)[:, None, :]
        typical = (tf.matmul(strength, features)[:, 0] - centre) * scale
        situation = self.situation(tf.concat([(context - self.centre[split:]) * self.scale[split:], typical], axis=1))
        weights = self.signal_weights * scale[:, None]
        text_weights = self.text_weights * self._allowed(TEXT_FEATURES)[:, None]
        first = tf.matmul(tf.concat([features, text], axis=-1), tf.concat([weights, text_weights], axis=0))
        first = tf.nn.relu(first + (situation - tf.matmul(centre[None], weights))[:, None, :])
        second = tf.nn.relu(self.second(first) + self.rivals(tf.matmul(strength, first)))
        return tf.nn.log_softmax(self.last(second)[..., 0] + rough)

    def standardise(self, features: Floats, context: Floats) -> None:
        """From samples [candidates, FEATURES] and [lists, CONTEXT]."""
        spread = np.concatenate([features.std(axis=0), context.std(axis=0)]) + _LEAST_SPREAD
        self.centre.assign(np.concatenate([features.mean(axis=0), context.mean(axis=0)]))
        self.scale.assign(self._allowed((*FEATURES, *CONTEXT)) / spread)

    def _allowed(self, names: tuple[str, ...]) -> Floats:
        return np.array([not name.startswith(self.settings.without) for name in names], np.float32)
