"""MARS, the memory attention-aware recommender: a reader is the articles that they have read."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Longs, Rows
from training.networks.vocabulary import Vocabulary
from training.settings import MarsSettings

_EMBEDDING_SCALE = 0.1
# Matches then differ by 50 at most, so no weight in `attend` can round to nothing.
LONGEST_VECTOR = 5.0


def attend(history: Any, present: Any, candidates: Any, evenly: bool = False) -> tuple[Any, Any, Any]:
    """history [readers, length, d], present [readers, length], candidates [readers, width, d].

    Returns the scores [readers, width], and the attention as weights [readers, length, width] with the totals
    [readers, width] that they are to be divided by. With s = Cᵀv, the score u·v is Σ softmax(s)·s, so the adaptive user
    u is never built. `evenly` makes u the plain mean of the history instead.
    """
    shares = tf.cast(present, tf.float32)
    matches = tf.matmul(history * tf.expand_dims(shares, 2), candidates, transpose_b=True)
    shape = tf.shape(matches)
    # One long softmax over all of a reader's pairs is TensorFlow's quickest exp, and its constant factor cancels.
    pairs = tf.reshape(matches, (shape[0], -1))
    weights = tf.reshape(tf.ones_like(pairs) if evenly else tf.nn.softmax(pairs), shape)
    totals = tf.squeeze(tf.matmul(tf.expand_dims(shares, 1), weights), 1)
    return tf.math.divide_no_nan(tf.reduce_sum(weights * matches, 1), totals), weights, totals


class TextEncoder(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, settings: MarsSettings) -> None:
        super().__init__()
        scale = keras.initializers.RandomNormal(stddev=_EMBEDDING_SCALE)
        self.embedding = keras.layers.Embedding(settings.vocabulary + 1, settings.embedding, scale)
        # "same" pads a text that is shorter than the filter.
        self.convolution = keras.layers.Conv1D(settings.filters, settings.filter_width, padding="same")
        self.dense = keras.layers.Dense(settings.dimensions)

    def call(self, rows: Any) -> Any:
        """Embedding rows [texts, tokens] to [texts, dimensions]. Padding changes nothing."""
        present = tf.cast(rows > 0, tf.float32)[..., None]
        features = self.convolution(self.embedding(rows) * present)
        return tf.clip_by_norm(self.dense(tf.nn.relu(tf.reduce_max(features * present, axis=1))), LONGEST_VECTOR, 1)


class Mars(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, settings: MarsSettings, evenly: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.evenly = evenly
        self.vocabulary = Vocabulary(settings.vocabulary)
        self.history_encoder = TextEncoder(settings)
        self.candidate_encoder = TextEncoder(settings)
        self(tf.zeros((1, 1), tf.int64))

    def call(self, words: Any) -> tuple[Any, Any]:
        """Word keys [texts, tokens] to each text's vector in a history and as a candidate."""
        rows = self.vocabulary(words)
        return self.history_encoder(rows), self.candidate_encoder(rows)

    def learn_words(self, words: Longs, random: np.random.Generator) -> Rows:
        """Takes its vocabulary from these texts, and returns them as the embedding rows that `loss` takes."""
        new_rows = self.vocabulary.update(words, self.settings.min_word_count)
        for encoder in (self.history_encoder, self.candidate_encoder):
            table = encoder.embedding.embeddings.numpy()
            table[new_rows] = random.normal(0, _EMBEDDING_SCALE, (len(new_rows), table.shape[1]))
            encoder.embedding.embeddings.assign(table)
        rows: Rows = self.vocabulary(words).numpy().astype(np.int32)
        return rows[:, : max(int((rows > 0).sum(axis=1).max()), 1)]  # texts are shorter once rare words are gone

    def loss(self, history_texts: Any, history: Any, candidate_texts: Any, candidates: Any) -> Any:
        """Each distinct text is encoded once; `history` and `candidates` index them, with 0 as padding.

        A reader's first candidate is the article that they read, and the others are articles that they did not.
        """
        memory = tf.gather(self.history_encoder(history_texts), history)
        vectors = tf.gather(self.candidate_encoder(candidate_texts), candidates)
        scores, weights, totals = attend(memory, history > 0, vectors, self.evenly)
        attention = tf.math.divide_no_nan(weights * tf.cast(history > 0, tf.float32)[:, :, None], totals[:, None])
        sizes = tf.reduce_sum(tf.square(tf.matmul(attention, memory, transpose_a=True)) + tf.square(vectors), axis=-1)
        penalties = self.settings.regularisation * (sizes[:, :1] + sizes[:, 1:])
        pairs = tf.cast(candidates[:, 1:] > 0, tf.float32)
        losses = tf.nn.softplus(scores[:, 1:] - scores[:, :1]) + penalties
        return tf.reduce_sum(losses * pairs) / tf.maximum(tf.reduce_sum(pairs), 1)
