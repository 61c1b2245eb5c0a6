"""The latest articles, read by anyone or not. They also fill up a list that would be short."""

import numpy as np

from ranking.arrays import Bools, Rows, kernel
from ranking.requests import Lists, begin_offers, offer
from ranking.state.catalogue import Catalogue
from ranking.state.recency import is_dormant

_SEARCH_DEPTH = 2000
ARCHIVE_DEPTH = 20_000


def offer_newest(lists: Lists, catalogue: Catalogue, quota: int, at_least: int) -> None:
    """Offers `quota` of the latest articles, and more until there are `at_least` candidates."""
    gave_up = np.zeros(len(lists.asks), np.bool_)
    _offer_newest(lists, catalogue.oldest_first(), quota, at_least, gave_up)
    for index in np.flatnonzero(gave_up).tolist():
        for section in _sections_for(lists, index, catalogue):
            _fill_up(lists, index, section[-ARCHIVE_DEPTH:], at_least)


def _sections_for(lists: Lists, index: int, catalogue: Catalogue) -> list[Rows]:
    """The smallest part of the archive that holds all that could qualify, so that a mistyped name costs no search."""
    ask = lists.asks[index]
    choices = [[catalogue.oldest_first()]]
    if categories := lists.named[ask["categories"] : ask["categories_end"]].tolist():
        choices.append([catalogue.section("category", code) for code in categories])
    for field in ("publisher", "portal"):
        if ask[field]:
            choices.append([catalogue.section(field, code) for code in (int(ask[field]), 0)])
    return min(choices, key=lambda sections: sum(map(len, sections)))


@kernel
def _offer_newest(lists: Lists, oldest_first: Rows, quota: int, at_least: int, gave_up: Bools) -> None:
    for index in range(len(lists.asks)):
        ask, width = lists.asks[index], lists.candidates.shape[1]
        wanted, current = min(max(ask.count + quota, at_least), width), 0
        for position in range(ask.count):
            current += not is_dormant(lists.facts[lists.candidates[index, position]], ask)
        begin_offers(lists, index)
        arrived = published = 0
        for place in range(len(oldest_first) - 1, -1, -1):
            is_full = ask.count == width or (ask.count >= wanted and current >= at_least)
            if is_full or (arrived >= _SEARCH_DEPTH and ask.count >= at_least):
                break
            if published >= _SEARCH_DEPTH:
                gave_up[index] = True
                break
            article = lists.facts[oldest_first[place]]
            is_current = not is_dormant(article, ask)
            if (is_current or ask.count < wanted) and offer(lists, index, oldest_first[place]):
                current += is_current
            arrived += article.arrived <= ask.number
            published += article.arrived <= ask.number and article.published_ms <= ask.now_ms


@kernel
def _fill_up(lists: Lists, index: int, oldest_first: Rows, wanted: int) -> None:
    begin_offers(lists, index)
    for place in range(len(oldest_first) - 1, -1, -1):
        if lists.asks[index].count >= wanted:
            break
        offer(lists, index, oldest_first[place])
