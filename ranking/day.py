"""Scores for a list that is read at some time of the day, such as a mail.

The ranker foresees the next minute of a visit. This weighs only what lasts: a reader's taste, and whether an
article is still finding readers.
"""

import numpy as np

from ranking.candidates import Candidates
from ranking.features.declaration import DRIVERS
from ranking.registry import BUILT_IN
from ranking.sources.protocol import Quotas
from ranking.strategies import Drivers, ModelScores

DAY_QUOTAS = Quotas(popular_now=12, popular_lately=28, newest=20, neighbours=0, follow=8)
# From a regression on what readers of four public logs read in the next 24 hours. Those have no tags or authors.
_WEIGHTS = {
    "reads_1/2": 0.75,
    "reads_ever": -0.27,
    "id_match_history": 0.25,
    "together_history_short": 0.2,
    "category_lift": 0.6,
    "tag_lift": 0.2,
    "author_lift": 0.2,
}


def day_scores(candidates: Candidates) -> ModelScores:
    articles = candidates.articles
    terms = np.zeros((*articles.shape, len(DRIVERS)), np.float32)
    for name, weight in _WEIGHTS.items():
        terms[..., DRIVERS.index(BUILT_IN[name])] += weight * candidates.feature(name)
    present = (articles > 0)[..., None]
    usual = (terms * present).sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
    positions = np.tile(np.arange(articles.shape[1], dtype=np.int32), (len(articles), 1))
    return ModelScores(0, terms.sum(axis=2), None, Drivers(positions, (terms - usual).astype(np.float32)))
