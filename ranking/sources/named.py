"""Articles that were found elsewhere, in the order given."""

from ranking.arrays import Records, Rows, kernel
from ranking.requests import Lists, begin_offers, offer
from ranking.rules.same_story import repeats_story


@kernel
def offer_named(lists: Lists, index: int, articles: Rows, fingerprints: Records) -> None:
    ask, listed = lists.asks[index], lists.candidates[index]
    begin_offers(lists, index)
    for article in articles:
        if not (ask.refuses_twins and repeats_story(fingerprints, article, listed, ask.count, lists.reads, ask)):
            offer(lists, index, article)
