"""New articles of other categories, for a list whose candidates could not fill it under the category cap."""

from ranking.arrays import Floats, Rows, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, begin_offers, offer
from ranking.rules.category_cap import exceeds_cap
from ranking.sources.protocol import SourceInputs

_SEARCH_DEPTH = 500


class OtherCategories:
    features = Features()

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        _offer(inputs.requests, inputs.catalogue.oldest_first(), inputs.quotas.category_cap, inputs.quotas.at_least)


@kernel
def _offer(requests: Requests, oldest_first: Rows, cap: int, wanted: int) -> None:
    for index in range(len(requests.records) if cap else 0):
        request, offered = requests.records[index], requests.candidates[index]
        within_cap = searched = 0
        for position in range(request.count):
            within_cap += not exceeds_cap(requests, cap, offered[position], offered, position)
        begin_offers(requests, index)
        for place in range(len(oldest_first) - 1, -1, -1):
            if within_cap >= wanted or searched >= _SEARCH_DEPTH:
                break
            article = oldest_first[place]
            searched += requests.facts[article].arrived <= request.number
            if not exceeds_cap(requests, cap, article, offered, request.count):
                within_cap += offer(requests, index, article)
