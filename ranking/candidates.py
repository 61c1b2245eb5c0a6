"""What there is to choose from for a batch of lists."""

from dataclasses import dataclass, field

from messages.events import Handover, Pageview
from ranking.arrays import Bools, Floats, Rows
from ranking.registry import BUILT_IN
from ranking.requests import Requests, Views, last_reads
from ranking.state.neighbours import ScopedArticle

_PLANES = {name: plane for plane, name in enumerate(BUILT_IN)}


@dataclass(slots=True)
class Candidates:
    """What there is to choose from, for each pageview that gets a list."""

    pageviews: list[Pageview]
    places: list[ScopedArticle]
    first_read: Bools
    requests: Requests
    features: Floats  # [the engine's features, lists, width], logarithms
    context: Floats  # [lists, CONTEXT]
    views: Views
    showings: Floats | None = None  # [PAGE_FEATURES, lists, width], if the lists are pages to put in order
    handovers: list[Handover] = field(default_factory=list)  # which the batch's merges have left to be sent

    @property
    def articles(self) -> Rows:
        return self.requests.candidates

    def feature(self, name: str) -> Floats:
        plane: Floats = self.features[_PLANES[name]]
        return plane

    def histories(self, length: int, min_depth: float) -> Rows:
        return last_reads(self.requests, length, min_depth)
