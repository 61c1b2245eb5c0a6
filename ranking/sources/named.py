"""Articles that were found elsewhere, in the order given."""

from ranking.arrays import Rows, kernel
from ranking.requests import Requests, begin_offers, begin_page, offer
from ranking.rules.variety import ALL_RULES, Variety, lets_in


@kernel
def offer_named(requests: Requests, index: int, articles: Rows, variety: Variety) -> None:
    request, listed = requests.records[index], requests.candidates[index]
    begin_offers(requests, index)
    for article in articles:
        if lets_in(variety, ALL_RULES, requests, index, article, listed, request.count):
            offer(requests, index, article)


@kernel
def offer_page(requests: Requests, index: int, articles: Rows) -> None:
    """Read or not."""
    begin_page(requests, index)
    for article in articles:
        offer(requests, index, article)
