"""The latest articles, read by anyone or not. They also fill up a list that would be short."""

import numpy as np

from ranking.arrays import Bools, Floats, Rows, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, begin_offers, offer
from ranking.sources.protocol import SourceInputs
from ranking.state.catalogue import Catalogue
from ranking.state.recency import is_dormant

_SEARCH_DEPTH = 2000
ARCHIVE_DEPTH = 20_000


class Newest:
    features = Features()

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        """Offers its quota of the latest articles, and more until there are `at_least` candidates."""
        requests, catalogue, quotas = inputs.requests, inputs.catalogue, inputs.quotas
        gave_up = np.zeros(len(requests.records), np.bool_)
        _offer_newest(requests, catalogue.oldest_first(), quotas.newest, quotas.at_least, gave_up)
        for index in np.flatnonzero(gave_up).tolist():
            for section in _sections_for(requests, index, catalogue):
                _fill_up(requests, index, section[-ARCHIVE_DEPTH:], quotas.at_least)


def _sections_for(requests: Requests, index: int, catalogue: Catalogue) -> list[Rows]:
    """The smallest part of the archive that holds all that could qualify, so that a mistyped name costs no search."""
    request = requests.records[index]
    choices = [[catalogue.oldest_first()]]
    if categories := requests.named[request["categories"] : request["categories_end"]].tolist():
        choices.append([catalogue.section("category", code) for code in categories])
    for field in ("publisher", "portal"):
        if request[field]:
            choices.append([catalogue.section(field, code) for code in (int(request[field]), 0)])
    return min(choices, key=lambda sections: sum(map(len, sections)))


@kernel
def _offer_newest(requests: Requests, oldest_first: Rows, quota: int, at_least: int, gave_up: Bools) -> None:
    for index in range(len(requests.records)):
        request, width = requests.records[index], requests.candidates.shape[1]
        wanted, current = min(max(request.count + quota, at_least), width), 0
        for position in range(request.count):
            current += not is_dormant(requests.facts[requests.candidates[index, position]], request)
        begin_offers(requests, index)
        arrived = published = 0
        for place in range(len(oldest_first) - 1, -1, -1):
            is_full = request.count == width or (request.count >= wanted and current >= at_least)
            if is_full or (arrived >= _SEARCH_DEPTH and request.count >= at_least):
                break
            if published >= _SEARCH_DEPTH:
                gave_up[index] = True
                break
            article = requests.facts[oldest_first[place]]
            is_current = not is_dormant(article, request)
            if (is_current or request.count < wanted) and offer(requests, index, oldest_first[place]):
                current += is_current
            arrived += article.arrived <= request.number
            published += article.arrived <= request.number and article.published_ms <= request.now_ms


@kernel
def _fill_up(requests: Requests, index: int, oldest_first: Rows, wanted: int) -> None:
    begin_offers(requests, index)
    for place in range(len(oldest_first) - 1, -1, -1):
        if requests.records[index].count >= wanted:
            break
        offer(requests, index, oldest_first[place])
