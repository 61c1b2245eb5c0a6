"""Articles that were found elsewhere, in the order given."""

from ranking.arrays import Rows, kernel
from ranking.batch import Lists, begin_offers, offer


@kernel
def offer_named(lists: Lists, index: int, articles: Rows) -> None:
    begin_offers(lists, index)
    for k in range(len(articles)):
        offer(lists, index, articles[k])
