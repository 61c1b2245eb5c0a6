"""A batch of pageviews as arrays, and the one rule for what may be offered to a reader.

Every signal walks the batch in order: it takes in a pageview, then describes that pageview's candidates. So a list
sees nothing that came later, however large the batch is.
"""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Bools, Doubles, Longs, Rows, kernel
from ranking.rules.block import is_blocked
from ranking.rules.eligibility import is_current, is_shown_on
from ranking.state.facets import CATEGORY, PORTAL, facet, has_facet
from ranking.state.recency import is_being_read
from ranking.state.traits import Traits

NO_REQUEST = -1

REQUEST = np.dtype(
    [
        ("number", np.int64),  # of the pageview; only records that arrived before it qualify
        ("now_ms", np.int64),
        ("start", np.int64),  # its reader's history is reads[start:end]
        ("end", np.int64),
        ("publisher", np.int32),
        ("portal", np.int32),
        ("count", np.int32),  # candidates so far
        ("scope", np.int32),
        ("placement", np.int64),  # its key, or 0
        ("current", np.int32),  # the article that conditions are about
        ("viewed", np.int32),  # never offered, even if it is a live blog with news
        ("ignored", np.int32),  # named[ignored:ignored_end] were shown too often, as `ranking.rules.rotation` finds
        ("ignored_end", np.int32),
        ("paywalled_share", np.float32),
        ("is_subscriber", np.int32),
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
    traits: Traits
    request_index: Rows  # which of `Requests` answers it, or NO_REQUEST


class Requests(NamedTuple):
    """The pageviews that get a list here. Each is one request."""

    records: np.ndarray  # [lists] of REQUEST
    reads: np.ndarray  # READ records
    candidates: Rows  # [lists, width], padded with NO_ARTICLE
    facts: np.ndarray  # the catalogue's
    facets: Longs
    marks: Longs  # [articles + groups of twins] scratch; marks[NO_ARTICLE] is the current mark
    named: Rows  # what the filters name
    blocks: np.ndarray  # RULE records


@kernel
def _mark_with_twins(requests: Requests, article: int) -> None:
    facts, marks, groups = requests.facts[article], requests.marks, len(requests.facts)
    marks[article] = marks[groups + facts.url_group] = marks[groups + facts.text_group] = marks[0]


@kernel
def begin_page(requests: Requests, index: int) -> None:
    """Marks only what is excluded."""
    request = requests.records[index]
    requests.marks[0] += 1
    for k in range(request.excluded, request.categories):
        _mark_with_twins(requests, requests.named[k])


@kernel
def begin_promotions(requests: Requests, index: int) -> None:
    """Marks what the reader has read and what the list holds already, but not yet the twins of what it holds."""
    begin_page(requests, index)
    request, marks = requests.records[index], requests.marks
    for k in range(request.start, request.end):
        read = requests.reads[k]
        if read.ms > requests.facts[read.article].updated_ms or read.article == request.viewed:
            _mark_with_twins(requests, read.article)
    for k in range(request.count):
        marks[requests.candidates[index, k]] = marks[0]


@kernel
def begin_last_resorts(requests: Requests, index: int) -> None:
    begin_promotions(requests, index)
    for k in range(requests.records[index].count):
        _mark_with_twins(requests, requests.candidates[index, k])


@kernel
def begin_offers(requests: Requests, index: int) -> None:
    """What the reader keeps ignoring takes no room from other candidates."""
    begin_last_resorts(requests, index)
    for k in range(requests.records[index].ignored, requests.records[index].ignored_end):
        _mark_with_twins(requests, requests.named[k])


@kernel
def _passes_filters(requests: Requests, index: int, article: int) -> bool:
    request, facts = requests.records[index], requests.facts[article]
    in_category = request.categories == request.categories_end
    for k in range(request.categories, request.categories_end):
        in_category |= has_facet(facts, requests.facets, facet(CATEGORY, requests.named[k]))
    is_recent = facts.born_ms >= request.oldest_ms or facts.born_ms == 0  # undated until the next pageview
    is_read_enough = not request.only_being_read or is_being_read(facts, request)
    return bool(in_category and is_recent and is_read_enough and facts.paywalled != request.refused_paywall)


@kernel
def qualifies(requests: Requests, index: int, article: int) -> bool:
    request, facts = requests.records[index], requests.facts[article]
    return bool(
        requests.marks[article] != requests.marks[0]
        and facts.arrived <= request.number
        and is_current(facts, request.now_ms)
        and is_shown_on(facts.publisher, request.publisher)
        and is_shown_on(facts.portal, request.portal)
    )


@kernel
def _has_marked_twin(requests: Requests, article: int) -> bool:
    facts, marks, groups = requests.facts[article], requests.marks, len(requests.facts)
    return bool(
        (facts.url_group and marks[groups + facts.url_group] == marks[0])
        or (facts.text_group and marks[groups + facts.text_group] == marks[0])
    )


@kernel
def is_barred(requests: Requests, index: int, article: int) -> bool:
    """By a filter, its portals or a block. Apart from `qualifies`, which must stay small enough to be inlined."""
    request, facts = requests.records[index], requests.facts[article]
    if request.filtered and not _passes_filters(requests, index, article):
        return True
    is_elsewhere = facts.has_several_portals and not has_facet(facts, requests.facets, facet(PORTAL, request.portal))
    return bool(request.portal and is_elsewhere) or is_blocked(requests, index, article)


@kernel
def offer(requests: Requests, index: int, article: int) -> bool:
    """Adds the article to the list's candidates, if it qualifies and there is room."""
    request = requests.records[index]
    if request.count == requests.candidates.shape[1] or not qualifies(requests, index, article):
        return False
    if request.refuses_twins and _has_marked_twin(requests, article):
        return False
    may_be_barred = request.filtered or len(requests.blocks) or requests.facts[article].has_several_portals
    if may_be_barred and is_barred(requests, index, article):
        return False
    _mark_with_twins(requests, article)
    requests.candidates[index, request.count] = article
    request.count += 1
    return True


def last_reads(requests: Requests, length: int, min_depth: float) -> Rows:
    """[lists, length]: each reader's last distinct articles, latest last, padded at the front."""
    out = np.zeros((len(requests.records), length), np.int32)
    _last_reads(requests, min_depth, out)
    return out


@kernel
def _last_reads(requests: Requests, min_depth: float, out: Rows) -> None:
    for index in range(len(out)):
        request, place = requests.records[index], out.shape[1]
        requests.marks[0] += 1
        for k in range(request.end - 1, request.start - 1, -1):
            read = requests.reads[k]
            # The depth of the latest read is not known until the reader leaves it.
            if requests.marks[read.article] == requests.marks[0] or (
                0 <= read.depth < min_depth and k < request.end - 1
            ):
                continue
            place -= 1
            out[index, place], requests.marks[read.article] = read.article, requests.marks[0]
            if place == 0:
                break
