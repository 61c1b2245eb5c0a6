"""Lists in the making."""

from typing import NamedTuple

from ranking.arrays import Floats, Rows, kernel

FREE = -1


class Draft(NamedTuple):
    scores: Floats  # [lists, width]
    reasons: Rows  # [lists, width]: the number of the reason that a rule has given a candidate, or 0
    positions: Rows  # [lists, longest] among the candidates, or FREE
    lengths: Rows  # [lists]


@kernel
def is_placed(draft: Draft, index: int, position: int) -> bool:
    found = False
    for slot in range(draft.lengths[index]):
        found |= draft.positions[index, slot] == position
    return found
