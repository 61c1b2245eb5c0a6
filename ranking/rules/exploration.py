"""A share of the slots, from the bottom up, for new articles that have not made the list on their own."""

import numpy as np

from ranking.arrays import Longs, Rows, kernel
from ranking.reasons import EXPLORATION
from ranking.requests import Requests
from ranking.rules.draft import FREE, Draft, is_placed
from ranking.rules.variety import ALL_RULES, Variety, gather_placed, lets_in


@kernel
def _chance(seed: int, salt: int) -> float:
    """From 0 to 1. It is a hash, so that a backtest draws the same every time."""
    mixed = np.uint64(seed) + np.uint64(salt) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return float((mixed >> np.uint64(11)) / 2.0**53)


@kernel
def explore(
    draft: Draft, requests: Requests, variety: Variety, share: float, new_for_ms: int, seeds: Longs, listed: Rows
) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        wanted = int(share * draft.lengths[index] + _chance(seeds[index], 0))
        for slot in range(draft.lengths[index] - 1, -1, -1):
            position = draft.positions[index, slot]
            if wanted == 0 or position == FREE or draft.reasons[index, position]:
                continue
            draft.positions[index, slot] = FREE
            count, best, luckiest = gather_placed(draft, requests, index, listed), position, -1.0
            for other in range(request.count):
                article = requests.candidates[index, other]
                luck = _chance(seeds[index], requests.facts[article].key)
                if (
                    luck > luckiest
                    and request.now_ms - requests.facts[article].born_ms <= new_for_ms
                    and other != position
                    and draft.scores[index, other] <= draft.scores[index, position]
                    and not is_placed(draft, index, other)
                    and lets_in(variety, ALL_RULES, requests, index, article, listed, count)
                ):
                    best, luckiest = other, luck
            draft.positions[index, slot], wanted = best, wanted - 1
            if best != position:
                draft.reasons[index, best] = EXPLORATION
