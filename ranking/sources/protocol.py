"""What every candidate source is given, and what it does."""

from typing import NamedTuple, Protocol

from messages.placements import ListSettings
from ranking.arrays import Floats
from ranking.features.declaration import Features
from ranking.requests import Requests, Views
from ranking.rules.rulebook import Rulebook
from ranking.state.catalogue import Catalogue
from ranking.state.neighbours import Neighbours, ScopedArticle

LIST_LENGTH = 10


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
    rotate_after: int = ListSettings().rotate_after
    paywalled_shares: tuple[float, float] = (1.0, 1.0)  # for a visitor and for a subscriber

    def under(self, settings: ListSettings) -> Quotas:
        return self._replace(
            category_cap=settings.category_cap,
            distinct_stories=settings.distinct_stories,
            rotate_after=settings.rotate_after,
            paywalled_shares=(settings.paywalled_share, settings.subscriber_paywalled_share),
        )


NO_SOURCES = Quotas(popular_now=0, popular_lately=0, newest=0, neighbours=0, follow=0, promoted=0, at_least=0)


class SourceInputs(NamedTuple):
    views: Views
    requests: Requests
    places: list[ScopedArticle]  # where each request's reader is
    quotas: Quotas
    catalogue: Catalogue
    rulebook: Rulebook
    neighbours: Neighbours


class CandidateSource(Protocol):
    features: Features  # what it knows of its candidates anyway; often none

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        """Takes in the pageviews, and adds to each request's candidates with `ranking.requests.offer`.

        `out` is as for a group of features.
        """
