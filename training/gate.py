"""Whether a new version may go live, and whether its ranker may order the lists."""

import math

import numpy as np

from ranking.arrays import Doubles, Records
from ranking.evaluation.metrics import gains

RECORD_LENGTH = 1000  # examples
_ENOUGH_FOR_A_CLOSE_CALL = 200


def reciprocal_ranks(examples: Records) -> tuple[Doubles, Doubles]:
    """In the lists that were served, and in those of `follow`."""
    return gains(examples["served_rank"])["mrr"], gains(examples["follow_rank"])["mrr"]


def has_lost_to_follow(latest: Records) -> bool:
    """By the lists that were really served, of which even a small site has enough."""
    return is_worse(*reciprocal_ranks(latest))


def is_worse(new: Doubles, old: Doubles) -> bool:
    """By one standard error, as two equal models must not stop retraining half of the time. On few examples, by two."""
    errors = 1 if len(new) >= _ENOUGH_FOR_A_CLOSE_CALL else 2
    return bool(len(new) > 1 and np.mean(new - old) < -errors * np.std(new - old, ddof=1) / math.sqrt(len(new)))
