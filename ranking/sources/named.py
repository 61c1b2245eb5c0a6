"""Articles that were found elsewhere, in the order given."""

from ranking.arrays import Records, Rows, kernel
from ranking.requests import Requests, begin_offers, begin_page, offer
from ranking.rules.same_story import repeats_story


@kernel
def offer_named(requests: Requests, index: int, articles: Rows, fingerprints: Records) -> None:
    request, listed = requests.records[index], requests.candidates[index]
    begin_offers(requests, index)
    for article in articles:
        if not (
            request.refuses_twins
            and repeats_story(fingerprints, article, listed, request.count, requests.reads, request)
        ):
            offer(requests, index, article)


@kernel
def offer_page(requests: Requests, index: int, articles: Rows) -> None:
    """Read or not."""
    begin_page(requests, index)
    for article in articles:
        offer(requests, index, article)
