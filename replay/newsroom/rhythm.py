"""When things happen."""

from itertools import accumulate
from math import ceil
from random import Random

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
START_MS = 1_709_510_400_000  # Monday 4 March 2024, 00:00 UTC

# Relative activity in each hour of the day.
READING = (3, 2, 1, 1, 1, 3, 7, 11, 11, 8, 7, 8, 10, 9, 7, 7, 8, 9, 10, 11, 12, 11, 8, 5)
PUBLISHING = (1, 1, 1, 1, 1, 4, 8, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 9, 8, 6, 5, 4, 2, 1)


def moments(random: Random, rhythm: tuple[int, ...], start_ms: int, end_ms: int, per_day: float) -> list[int]:
    """Sorted random times that follow the rhythm. `start_ms` is on the hour."""
    hours = range(start_ms, end_ms, HOUR_MS)
    weights = list(accumulate(rhythm[hour // HOUR_MS % 24] for hour in hours))
    chosen = random.choices(hours, cum_weights=weights, k=ceil(per_day * weights[-1] / sum(rhythm)))
    return sorted(time for hour in chosen if (time := hour + random.randrange(HOUR_MS)) < end_ms)
