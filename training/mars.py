"""MARS, the memory attention-aware recommender: a reader is the articles that they have read."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Longs, Rows
from training.settings import MarsSettings
from training.vocabulary import Vocabulary

_EMBEDDING_SCALE = 0.1


def attend(history: Any, present: Any, candidates: Any, evenly: bool = False) -> tuple[Any, Any]:
    """history [readers, length, d], present [readers, length], candidates [readers, width, d].

    Returns the scores [readers, width] and the attention [readers, width, length]. With s = Cᵀv, the score u·v is
    Σ softmax(s)·s, so the adaptive user u is never built. `evenly` makes u the plain mean of the history instead.
    """
    matches = tf.matmul(candidates, history, transpose_b=True)
    attention = tf.nn.softmax(
        (tf.zeros_like(matches) if evenly else matches) + tf.where(present, 0.0, -1e9)[:, None, :]
    )
    return tf.reduce_sum(attention * matches, axis=-1), attention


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
        return self.dense(tf.nn.relu(tf.reduce_max(features * present, axis=1)))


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
        scores, attention = attend(memory, history > 0, vectors, self.evenly)
        sizes = tf.reduce_sum(tf.square(tf.matmul(attention, memory)) + tf.square(vectors), axis=-1)
        penalties = self.settings.regularisation * (sizes[:, :1] + sizes[:, 1:])
        pairs = tf.cast(candidates[:, 1:] > 0, tf.float32)
        losses = tf.nn.softplus(scores[:, 1:] - scores[:, :1]) + penalties
        return tf.reduce_sum(losses * pairs) / tf.maximum(tf.reduce_sum(pairs), 1)
