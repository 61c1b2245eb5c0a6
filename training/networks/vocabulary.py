"""The words that MARS knows. It is part of the model, so serving cannot disagree with training about it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ranking.arrays import Longs

_UNUSED = np.iinfo(np.int64).max
# Stop words are found by how common they are, which needs no list for each language.
_STOP_WORD_SHARE = 0.2
_FEWEST_TEXTS_FOR_STOP_WORDS = 100


class Vocabulary(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        super().__init__(autocast=False)
        unused = keras.initializers.Constant(_UNUSED)
        self.keys = self.add_weight(shape=(size + 1,), dtype="int64", initializer=unused, trainable=False)
        self.rows = self.add_weight(shape=(size + 1,), dtype="int64", initializer="zeros", trainable=False)

    def call(self, words: Any) -> Any:
        """Word keys [texts, tokens] to embedding rows. Unknown words are dropped, and 0 pads the end."""
        places = tf.reshape(tf.searchsorted(self.keys.value, tf.reshape(words, [-1])), tf.shape(words))
        rows = tf.where(tf.gather(self.keys.value, places) == words, tf.gather(self.rows.value, places), 0)
        known = rows > 0
        places_known = tf.where(known)
        columns = tf.gather_nd(tf.cumsum(tf.cast(known, tf.int64), axis=1, exclusive=True), places_known)
        targets = tf.stack([places_known[:, 0], columns], axis=1)
        return tf.scatter_nd(targets, tf.gather_nd(rows, places_known), tf.shape(words, tf.int64))

    def update(self, words: Longs, min_count: int) -> Longs:
        """Words that stay keep their rows, so that training can go on. Returns the rows of the new words."""
        keys, counts = np.unique(words[words != 0], return_counts=True)
        ordered = np.sort(words, axis=1)
        in_texts = np.unique(ordered[np.diff(ordered, prepend=0) != 0], return_counts=True)[1]
        kept = (counts >= min_count) & (in_texts <= _STOP_WORD_SHARE * max(len(words), _FEWEST_TEXTS_FOR_STOP_WORDS))
        size = self.keys.shape[0] - 1
        keys = np.sort(keys[kept][np.argsort(-counts[kept], kind="stable")[:size]])

        old_keys, old_rows = self.keys.numpy(), self.rows.numpy()
        places = np.searchsorted(old_keys, keys)
        rows = np.where(old_keys[places] == keys, old_rows[places], 0)
        new_rows = np.setdiff1d(np.arange(1, size + 1), rows)[: (rows == 0).sum()]
        rows[rows == 0] = new_rows
        self.keys.assign(np.pad(keys, (0, size + 1 - len(keys)), constant_values=_UNUSED))
        self.rows.assign(np.pad(rows, (0, size + 1 - len(keys))))
        return new_rows
