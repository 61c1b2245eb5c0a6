"""All that is counted along one line of time, and the candidates and features that come of it."""

import numpy as np

from ranking.arrays import Floats
from ranking.candidates import FEATURES, Quotas
from ranking.features import SIGNALS
from ranking.requests import Lists, Views
from ranking.rules.rulebook import Rulebook
from ranking.sources import links
from ranking.sources.neighbours import Neighbours, Place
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

    def gather_and_describe(self, views: Views, lists: Lists, places: list[Place], quotas: Quotas) -> Floats:
        features = np.empty((len(FEATURES), *lists.candidates.shape), np.float32)
        self._popular.offer(views, lists, (quotas.popular_now, quotas.popular_lately), features[0])
        offer_newest(lists, self._catalogue, quotas.newest, quotas.at_least)
        offer_promoted(lists, self._rulebook.of("pin"), quotas.promoted)
        offer_promoted(lists, self._rulebook.of("boost"), quotas.promoted)
        offer_other_categories(lists, self._catalogue.oldest_first(), quotas.category_cap, quotas.at_least)
        self._neighbours.offer(lists, places, quotas.neighbours)
        end = 1 + len(links.FEATURES)
        self._links.offer_and_describe(views, lists, quotas.follow, features[1:end])
        for signal in self._signals:
            start, end = end, end + len(signal.features)
            signal.describe(views, lists, features[start:end])
        np.log(features, out=features)
        return features
