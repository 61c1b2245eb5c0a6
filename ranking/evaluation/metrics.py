"""Recall, MRR and nDCG of lists that have one right answer each."""

import numpy as np

from ranking.arrays import Doubles, Longs

MISS = 0  # the rank of an answer that was not in the list


def gains(ranks: Longs) -> dict[str, Doubles]:
    """Each question's share of each measure. Ranks count from 1."""
    hit, rank = ranks != MISS, np.maximum(ranks, 1)
    return {"recall": hit * 1.0, "mrr": hit / rank, "ndcg": hit / np.log2(rank + 1)}
