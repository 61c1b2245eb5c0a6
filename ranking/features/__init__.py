"""What the ranker is told about each candidate. A new signal is one file here and one entry in `SIGNALS`."""

from typing import Protocol

from ranking.arrays import Floats
from ranking.features.freshness import Freshness
from ranking.features.popularity import Popularity
from ranking.features.skips import Skips
from ranking.features.taste import Taste
from ranking.requests import Requests, Views


class Signal(Protocol):
    features: tuple[str, ...]

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        """Takes in the pageviews, and fills `out` [features, lists, width] with positive numbers.

        The ranker sees their logarithms.
        """


SIGNALS: tuple[type[Signal], ...] = (Popularity, Freshness, Skips, Taste)
