"""The latest articles, read by anyone or not. They also fill up a list that would be short."""

from ranking.arrays import Rows, kernel
from ranking.batch import Lists, begin_offers, offer

_SEARCH_DEPTH = 2000


@kernel
def offer_newest(lists: Lists, oldest_first: Rows, quota: int, at_least: int) -> None:
    """Offers `quota` of the latest articles, and goes through the whole archive to reach `at_least` candidates."""
    for index in range(len(lists.asks)):
        ask = lists.asks[index]
        wanted = min(max(ask.count + quota, at_least), lists.candidates.shape[1])
        if ask.count >= wanted:
            continue
        begin_offers(lists, index)
        searched = 0
        for place in range(len(oldest_first) - 1, -1, -1):
            article = oldest_first[place]
            offer(lists, index, article)
            searched += lists.facts[article].arrived <= ask.number
            if ask.count >= wanted or (searched >= _SEARCH_DEPTH and ask.count >= at_least):
                break
