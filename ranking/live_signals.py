"""All that is counted along one line of time, and the candidates and features that come of it."""

import numpy as np

from ranking.arrays import Floats
from ranking.candidates import FEATURES, Quotas
from ranking.features import SIGNALS
from ranking.requests import Requests, Views
from ranking.rules.rulebook import Rulebook
from ranking.sources import links
from ranking.sources.neighbours import Neighbours, ScopedArticle
from ranking.sources.newest import offer_newest
from ranking.sources.other_categories import offer_other_categories
from ranking.sources.popular import Popular
from ranking.sources.promoted import offer_promoted
from ranking.state.catalogue import Catalogue
from ranking.state.clock import Clock


class LiveSignals:
    def __init__(self, catalogue: Catalogue, rulebook: Rulebook, neighbours: Neighbours) -> None:
        self.clock = Clock()
        self.pageview_count = 0
        self._catalogue = catalogue
        self._rulebook = rulebook
        self._neighbours = neighbours
        self._popular = Popular()
        self._links = links.Links()
        self._signals = [signal() for signal in SIGNALS]

    def gather_and_describe(
        self, views: Views, requests: Requests, places: list[ScopedArticle], quotas: Quotas
    ) -> Floats:
        features = np.empty((len(FEATURES), *requests.candidates.shape), np.float32)
        self._popular.offer(views, requests, (quotas.popular_now, quotas.popular_lately), features[0])
        offer_newest(requests, self._catalogue, quotas.newest, quotas.at_least)
        offer_promoted(requests, self._rulebook.of("pin"), quotas.promoted)
        offer_promoted(requests, self._rulebook.of("boost"), quotas.promoted)
        offer_other_categories(requests, self._catalogue.oldest_first(), quotas.category_cap, quotas.at_least)
        self._neighbours.offer(requests, places, quotas.neighbours)
        end = 1 + len(links.FEATURES)
        self._links.offer_and_describe(views, requests, quotas.follow, features[1:end])
        for signal in self._signals:
            start, end = end, end + len(signal.features)
            signal.describe(views, requests, features[start:end])
        np.log(features, out=features)
        return features
