"""What there is to choose from for a batch of lists, and how much each source may add."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from messages.events import Pageview
from ranking.arrays import Bools, Floats, Rows, kernel
from ranking.features import SIGNALS
from ranking.requests import Requests, Views
from ranking.sources import links
from ranking.sources.neighbours import ScopedArticle

LIST_LENGTH = 10
FEATURES = ("portal_reads", *links.FEATURES, *(name for signal in SIGNALS for name in signal.features))


class Quotas(NamedTuple):
    """How many candidates each source may add. Links take the room that is left."""

    width: int = 80
    popular_now: int = 26
    popular_lately: int = 10
    newest: int = 8
    neighbours: int = 4
    follow: int = 16
    promoted: int = 12  # pins, and as many boosts
    category_cap: int = 0
    at_least: int = 2 * LIST_LENGTH  # candidates, even if that takes a search of the archive
    distinct_stories: bool = True


@dataclass(slots=True)
class Candidates:
    """What there is to choose from, for each pageview that gets a list."""

    pageviews: list[Pageview]
    places: list[ScopedArticle]
    first_read: Bools
    requests: Requests
    features: Floats  # [FEATURES, lists, width], logarithms
    context: Floats  # [lists, CONTEXT]
    views: Views

    @property
    def articles(self) -> Rows:
        return self.requests.candidates

    def feature(self, name: str) -> Floats:
        plane: Floats = self.features[FEATURES.index(name)]
        return plane

    def histories(self, length: int, min_depth: float) -> Rows:
        """[lists, length]: each reader's last distinct articles, latest last, padded at the front."""
        out = np.zeros((len(self.places), length), np.int32)
        _last_reads(self.requests, min_depth, out)
        return out


@kernel
def _last_reads(requests: Requests, min_depth: float, out: Rows) -> None:
    for index in range(len(out)):
        request, place = requests.records[index], out.shape[1]
        requests.marks[0] += 1
        for k in range(request.end - 1, request.start - 1, -1):
            read = requests.reads[k]
            # The depth of the latest read is not known until the reader leaves it.
            if requests.marks[read.article] == requests.marks[0] or (
                0 <= read.depth < min_depth and k < request.end - 1
            ):
                continue
            place -= 1
            out[index, place], requests.marks[read.article] = read.article, requests.marks[0]
            if place == 0:
                break
