"""How the ranker is trained in one run, so that it learns no example by heart however many runs there are.

Steps follow the new examples, and weights decay the faster the fewer examples there are. So the weights only ever hold
about two passes over the examples, on a slow site as on a busy one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ranking.arrays import Longs
from training.settings import TrainingSettings

_PASSES_AFRESH = 12
_DRAWS_FOR_A_NEW_EXAMPLE = 24
_PASSES_REMEMBERED = 2
_FEWEST_STEPS, _MOST_STEPS = 60, 3000
_LONG_RUN = 2000  # steps. A shorter one has no time to settle after large ones
_MOST_DECAY_A_STEP = 0.018
_GROWTH_FOR_A_FRESH_START = 1.25


class RankerPlan(NamedTuple):
    afresh: bool
    is_long: bool  # then Muon finds the weak signals that Adam misses. In short runs it did worse
    steps: int
    learning_rate: float
    weight_decay: float

    def draw(self, examples: int, size: int, random: Generator) -> Longs:
        """Places from the oldest. A run that goes on prefers the newer examples, which it has seen less."""
        return (examples * random.random(size) ** (1 if self.afresh else 0.6)).astype(np.int64)


def plan_ranker(settings: TrainingSettings, examples: int, new: int, has_weights: bool) -> RankerPlan:
    """While one run can hold a whole training, it starts afresh each time that the examples have grown by a quarter."""
    batch, rate = settings.ranker.batch, settings.ranker.learning_rate
    whole = _PASSES_AFRESH * examples / batch
    afresh = not has_weights or (whole <= _MOST_STEPS and _size_class(examples) > _size_class(examples - new))
    steps = min(max(whole, _FEWEST_STEPS) if afresh else _DRAWS_FOR_A_NEW_EXAMPLE * new / batch, _MOST_STEPS)
    decay = min(batch / (examples * _PASSES_REMEMBERED), _MOST_DECAY_A_STEP) / rate
    rate *= 1 if afresh else min(steps / _LONG_RUN, 1)
    return RankerPlan(afresh, steps >= _LONG_RUN, max(math.ceil(settings.effort * steps), 1), rate, decay)


def _size_class(examples: int) -> int:
    return int(math.log(max(examples, 1), _GROWTH_FOR_A_FRESH_START))
