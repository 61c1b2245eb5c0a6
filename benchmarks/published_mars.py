"""MARS as its paper computes it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from messages.events import stable_key
from training.data.reads import Draw
from training.settings import TrainingSettings, as_published

HISTORY = 50
SETTINGS = as_published(TrainingSettings())


def three_einsums(history: Any, present: Any, candidates: Any) -> Any:
    """Takes what `training.networks.mars.attend` takes, and builds the adaptive user for every candidate."""
    matches = tf.einsum("rld,rcd->rcl", history, candidates)
    attention = tf.nn.softmax(matches + tf.where(present, 0.0, -1e9)[:, None, :])
    users = tf.einsum("rcl,rld->rcd", attention, history)
    return tf.einsum("rcd,rcd->rc", users, candidates)


def with_every_text(draw: Draw, texts: np.ndarray) -> list[np.ndarray]:
    """Like `with_distinct_texts`, but an article is encoded again wherever it occurs. Padding is not."""
    arguments = []
    for articles in draw:
        present = articles > 0
        indexes = np.cumsum(present).reshape(articles.shape) * present
        arguments += [texts[np.append(0, articles[present])], indexes.astype(np.int32)]
    return arguments


def top_ten_of(articles: int) -> Callable[[list[str]], list[dict[str, Any]]]:
    """One model call for a history. The vectors are ready-made and random, which costs the same as trained ones."""
    read, offered = tf.unstack(tf.random.normal((2, articles, SETTINGS.mars.dimensions)))

    @tf.function(input_signature=[tf.TensorSpec((1, None), tf.int32)], autograph=False)
    def best(rows: Any) -> Any:
        return tf.math.top_k(three_einsums(tf.gather(read, rows), rows >= 0, offered[None])[0], 10)

    def items(history: list[str]) -> list[dict[str, Any]]:
        scores, rows = best(np.array([[stable_key(article_id) % articles for article_id in history]], np.int32))
        pairs = zip(rows.numpy().tolist(), scores.numpy().tolist(), strict=True)
        return [{"article_id": str(row), "score": score} for row, score in pairs]

    return items
