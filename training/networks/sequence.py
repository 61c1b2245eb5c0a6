"""The sequence model: a causal transformer reads a reader's articles in order and predicts the next."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Floats, Longs
from training.settings import SequenceSettings

_SHARPNESS = 6.0  # turns cosines into logits


def _normalised(states: Any) -> Any:
    return states * tf.math.rsqrt(tf.reduce_mean(tf.square(states), axis=-1, keepdims=True) + 1e-6)


class Block(keras.layers.Layer):  # type: ignore[misc]
    """A pre-norm transformer block, as in GPT-2."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, max(width // heads, 1)
        self.key_weights = self.add_weight(shape=(heads, self.head_width, width), initializer="glorot_uniform")
        self.value_weights = self.add_weight(shape=(heads, width, self.head_width), initializer="glorot_uniform")
        self.queries = keras.layers.Dense(heads * self.head_width)
        self.mix = keras.layers.Dense(width)
        self.expand = keras.layers.Dense(4 * width, activation="relu")
        self.contract = keras.layers.Dense(width)

    def call(self, states: Any, barred: Any, last_only: bool) -> Any:
        """states [readers, length, width]; `barred` [readers, length, length] is added to the attention logits.

        Keys and values are applied on the query's side, so the last position alone costs no work for the others.
        """
        inputs = asking = _normalised(states)
        if last_only:
            states, asking, barred = states[:, -1:], inputs[:, -1:], barred[:, -1:]
        # Dense layers get matrices and reshapes get constants, as a short call's time goes on the number of operations.
        _, length, width = asking.shape
        queries = tf.reshape(self.queries(tf.reshape(asking, (-1, width))), (-1, length, self.heads, self.head_width))
        probes = tf.einsum("bqhd,hdw->bqhw", queries, self.key_weights * self.head_width**-0.5)
        logits = tf.matmul(tf.reshape(probes, (-1, length * self.heads, width)), inputs, transpose_b=True)
        attention = tf.nn.softmax(logits + (barred if length == 1 else tf.repeat(barred, self.heads, axis=1)))
        attended = tf.reshape(tf.matmul(attention, inputs), (-1, self.heads, width))
        values = tf.einsum("nhw,hwd->nhd", attended, self.value_weights.value)
        states = tf.reshape(states, (-1, width)) + self.mix(tf.reshape(values, (-1, self.heads * self.head_width)))
        return tf.reshape(states + self.contract(self.expand(_normalised(states))), (-1, length, width))


class SequenceModel(keras.layers.Layer):  # type: ignore[misc]
    """With the contrastive loss it works in a small article space; with squared error it stays in the encoder's."""

    def __init__(self, settings: SequenceSettings, sentence_dimensions: int, length: int) -> None:
        super().__init__()
        self.settings = settings
        self.contrastive = settings.loss == "contrastive"
        self.dimensions = settings.width if self.contrastive else sentence_dimensions
        self.project = keras.layers.Dense(
            settings.width, kernel_initializer="orthogonal", trainable=not self.contrastive
        )
        self.origin = self.add_weight(shape=(settings.width,), initializer="zeros", trainable=False)
        self.positions = self.add_weight(shape=(length, settings.width), initializer="zeros")
        self.blocks = [Block(settings.width, settings.heads) for _ in range(settings.layers)]
        self.output_layer = keras.layers.Dense(self.dimensions)
        self(self.embed(tf.zeros((1, length, sentence_dimensions))), tf.ones((1, length), tf.bool))

    def learn_space(self, sentences: Floats, reads: Longs) -> None:
        """The principal directions of these texts, half whitened. They served the ranker better than learned ones.

        The origin is the average of what was read, so the sum of a history is its reader's taste.
        """
        if not self.contrastive:
            return
        centred, width = sentences - sentences.mean(axis=0), self.settings.width
        covariance = centred.T.astype(np.float64) @ centred / len(centred)
        variances, directions = np.linalg.eigh(covariance)
        projection = directions[:, -width:] / (variances[-width:].clip(0) + 1e-4) ** 0.25
        # Turned to lie as near as possible to the last version's space, which the transformer has learned.
        left, _, right = np.linalg.svd(projection.T @ covariance @ self.project.kernel.numpy(), full_matrices=False)
        projection = projection @ left @ right
        self.project.kernel.assign(projection)
        self.project.bias.assign(-sentences.mean(axis=0) @ projection)
        self.origin.assign_add(np.average(self.embed(sentences), axis=0, weights=reads).astype(np.float32))

    def embed(self, sentences: Any) -> Any:
        """Sentence vectors to the vectors that are stored and searched, whose length is about 1."""
        return tf.math.l2_normalize(self.project(sentences), axis=-1) - self.origin if self.contrastive else sentences

    def call(self, history: Any, present: Any) -> Any:
        """history [readers, length, dimensions], latest last, to the predicted next vector [readers, dimensions]."""
        length = self.positions.shape[0]
        states = (history if self.contrastive else self.project(history)) * self.settings.width**0.5 + self.positions
        barred = tf.expand_dims(tf.where(present, 0.0, -1e9), 1)
        if len(self.blocks) > 1:
            barred += (1 - tf.linalg.band_part(tf.ones((length, length)), -1, 0)) * -1e9
        for block in self.blocks:
            states = block(states, barred, last_only=block is self.blocks[-1])
        return self.output_layer(_normalised(tf.squeeze(states, 1))) * self.dimensions**-0.5

    def probe(self, prediction: Any) -> Any:
        """Its inner product with an article's vector is that article's score."""
        return prediction * _SHARPNESS

    def loss(self, history_texts: Any, history: Any, candidate_texts: Any, candidates: Any) -> Any:
        """The arguments are as for MARS, with sentence vectors as the texts."""
        prediction = self(tf.gather(self.embed(history_texts), history), history > 0)
        vectors = tf.gather(self.embed(candidate_texts), candidates)
        if not self.contrastive:
            return tf.reduce_mean(tf.reduce_sum(tf.square(prediction - vectors[:, 0]), axis=-1))
        logits = tf.matmul(vectors, self.probe(prediction)[..., None])[..., 0] + tf.where(candidates > 0, 0.0, -1e9)
        return -tf.reduce_mean(tf.nn.log_softmax(logits)[:, 0])
