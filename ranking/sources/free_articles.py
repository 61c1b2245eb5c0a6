"""New free articles, for a list whose candidates could not fill it within the paywall's share."""

from ranking.arrays import Floats, Rows, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, begin_offers, offer
from ranking.sources.protocol import SourceInputs

_SEARCH_DEPTH = 2000


class FreeArticles:
    features = Features()

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        if min(inputs.quotas.paywalled_shares) < 1:
            _offer(inputs.requests, inputs.catalogue.oldest_first(), inputs.quotas.at_least)


@kernel
def _offer(requests: Requests, oldest_first: Rows, wanted: int) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        free = searched = 0
        for position in range(request.count):
            free += not requests.facts[requests.candidates[index, position]].paywalled
        begin_offers(requests, index)
        for place in range(len(oldest_first) - 1, -1, -1):
            if free >= wanted * (1 - request.paywalled_share) or searched >= _SEARCH_DEPTH:
                break
            facts = requests.facts[oldest_first[place]]
            searched += facts.arrived <= request.number
            free += not facts.paywalled and offer(requests, index, oldest_first[place])
