"""Recall, MRR and nDCG of lists that have one right answer each."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Doubles, Longs

MISS = 0  # the rank of an answer that was not in the list


class Estimate(NamedTuple):
    mean: float
    margin: float  # half the width of the 95% confidence interval


def gains(ranks: Longs) -> dict[str, Doubles]:
    """Each question's share of each measure. Ranks count from 1."""
    hit, rank = ranks != MISS, np.maximum(ranks, 1)
    return {"recall": hit * 1.0, "mrr": hit / rank, "ndcg": hit / np.log2(rank + 1)}


def estimate(values: Doubles, readers: Longs) -> Estimate:
    """The interval takes the reader as the unit, since one reader's questions are not independent."""
    mean = float(values.mean())
    deviations = np.bincount(np.unique(readers, return_inverse=True)[1], values - mean)
    return Estimate(mean, 1.96 * float(np.sqrt((deviations**2).sum())) / len(values))
