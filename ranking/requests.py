"""A batch of pageviews as arrays, and the one rule for what may be offered to a reader.

Every signal walks the batch in order: it takes in a pageview, then describes that pageview's candidates. So a list
sees nothing that came later, however large the batch is.
"""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Bools, Doubles, Longs, Rows, kernel
from ranking.rules.block import is_blocked
from ranking.state.recency import is_being_read

NO_LIST = -1

ASK = np.dtype(
    [
        ("number", np.int64),  # of the pageview; only records that arrived before it qualify
        ("now_ms", np.int64),
        ("start", np.int64),  # its reader's history is reads[start:end]
        ("end", np.int64),
        ("publisher", np.int32),
        ("portal", np.int32),
        ("count", np.int32),  # candidates so far
        ("scope", np.int32),
        ("filtered", np.int32),  # the fields below count only if this is set
        ("refused_paywall", np.int32),
        ("oldest_ms", np.int64),
        ("excluded", np.int32),  # named[excluded:categories] are articles
        ("categories", np.int32),  # named[categories:categories_end] are the only ones allowed, if there are any
        ("categories_end", np.int32),
        ("only_being_read", np.int16),
        ("refuses_twins", np.int16),  # also without filters
    ]
)


class Views(NamedTuple):
    """Every pageview of the batch, whoever keeps its reader."""

    article: Rows
    scope: Rows
    now_ms: Longs
    news_time: Doubles
    counted: Bools
    in_session: Bools  # it came within half an hour of the reader's previous one
    trail: Rows
    list_index: Rows  # which of `Lists` answers it, or NO_LIST


class Lists(NamedTuple):
    """The pageviews that get a list here."""

    asks: np.ndarray  # [lists] of ASK
    reads: np.ndarray  # READ records
    candidates: Rows  # [lists, width], padded with NO_ARTICLE
    facts: np.ndarray  # the catalogue's
    marks: Longs  # [articles + groups of twins] scratch; marks[NO_ARTICLE] is the current mark
    named: Rows  # what the filters name
    blocks: np.ndarray  # RULE records


@kernel
def _mark_with_twins(lists: Lists, article: int) -> None:
    facts, marks, groups = lists.facts[article], lists.marks, len(lists.facts)
    marks[article] = marks[groups + facts.url_group] = marks[groups + facts.text_group] = marks[0]


@kernel
def begin_promotions(lists: Lists, index: int) -> None:
    """Marks what the reader has read and what the list holds already, but not yet the twins of what it holds."""
    ask, marks = lists.asks[index], lists.marks
    marks[0] += 1
    for k in range(ask.start, ask.end):
        _mark_with_twins(lists, lists.reads[k].article)
    for k in range(ask.count):
        marks[lists.candidates[index, k]] = marks[0]
    for k in range(ask.excluded, ask.categories):
        _mark_with_twins(lists, lists.named[k])


@kernel
def begin_offers(lists: Lists, index: int) -> None:
    begin_promotions(lists, index)
    for k in range(lists.asks[index].count):
        _mark_with_twins(lists, lists.candidates[index, k])


@kernel
def _passes_filters(lists: Lists, index: int, article: int) -> bool:
    ask, facts = lists.asks[index], lists.facts[article]
    in_category = ask.categories == ask.categories_end
    for k in range(ask.categories, ask.categories_end):
        in_category |= lists.named[k] == facts.category
    is_recent = facts.born_ms >= ask.oldest_ms or facts.born_ms == 0  # undated until the next pageview
    is_read_enough = not ask.only_being_read or is_being_read(facts, ask)
    return bool(in_category and is_recent and is_read_enough and facts.paywalled != ask.refused_paywall)


@kernel
def qualifies(lists: Lists, index: int, article: int) -> bool:
    ask, facts = lists.asks[index], lists.facts[article]
    return bool(
        lists.marks[article] != lists.marks[0]
        and facts.arrived <= ask.number
        and facts.published_ms <= ask.now_ms < facts.expires_ms
        and (facts.publisher == ask.publisher or facts.publisher == 0 or ask.publisher == 0)
        and (facts.portal == ask.portal or facts.portal == 0 or ask.portal == 0)
    )


@kernel
def _has_marked_twin(lists: Lists, article: int) -> bool:
    facts, marks, groups = lists.facts[article], lists.marks, len(lists.facts)
    return bool(
        (facts.url_group and marks[groups + facts.url_group] == marks[0])
        or (facts.text_group and marks[groups + facts.text_group] == marks[0])
    )


@kernel
def is_barred(lists: Lists, index: int, article: int) -> bool:
    """By a filter or a block. Apart from `qualifies`, which must stay small enough to be inlined."""
    if lists.asks[index].filtered and not _passes_filters(lists, index, article):
        return True
    return is_blocked(lists.blocks, lists.asks[index], article, lists.facts[article].category)


@kernel
def offer(lists: Lists, index: int, article: int) -> bool:
    """Adds the article to the list's candidates, if it qualifies and there is room."""
    ask = lists.asks[index]
    if ask.count == lists.candidates.shape[1] or not qualifies(lists, index, article):
        return False
    if ask.refuses_twins and _has_marked_twin(lists, article):
        return False
    if (ask.filtered or len(lists.blocks)) and is_barred(lists, index, article):
        return False
    _mark_with_twins(lists, article)
    lists.candidates[index, ask.count] = article
    ask.count += 1
    return True
