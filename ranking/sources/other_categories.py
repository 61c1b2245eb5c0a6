"""New articles of other categories, for a list whose candidates could not fill it under the category cap."""

from ranking.arrays import Rows, kernel
from ranking.requests import Lists, begin_offers, offer
from ranking.rules.category_cap import exceeds_cap

_SEARCH_DEPTH = 500


@kernel
def offer_other_categories(lists: Lists, oldest_first: Rows, cap: int, wanted: int) -> None:
    for index in range(len(lists.asks) if cap else 0):
        ask, offered = lists.asks[index], lists.candidates[index]
        within_cap = searched = 0
        for position in range(ask.count):
            within_cap += not exceeds_cap(lists.facts, cap, offered[position], offered, position)
        begin_offers(lists, index)
        for place in range(len(oldest_first) - 1, -1, -1):
            if within_cap >= wanted or searched >= _SEARCH_DEPTH:
                break
            article = oldest_first[place]
            searched += lists.facts[article].arrived <= ask.number
            if not exceeds_cap(lists.facts, cap, article, offered, ask.count):
                within_cap += offer(lists, index, article)
