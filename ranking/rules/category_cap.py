"""No more than so many items of one category. An article counts in each that it has, and in none if it has none."""

from ranking.arrays import Rows, kernel
from ranking.requests import Requests
from ranking.state.facets import CATEGORY, KINDS, NO_FACET, facet, has_facet


@kernel
def _is_full(requests: Requests, cap: int, category: int, listed: Rows, count: int) -> bool:
    alike = 0
    for k in range(count if category != NO_FACET and category % KINDS == CATEGORY else 0):
        alike += has_facet(requests.facts[listed[k]], requests.facets, category)
    return alike >= cap


@kernel
def exceeds_cap(requests: Requests, cap: int, article: int, listed: Rows, count: int) -> bool:
    if not cap:
        return False
    facts = requests.facts[article]
    exceeds = _is_full(requests, cap, facet(CATEGORY, facts.category), listed, count)
    for k in range(facts.facets, facts.facets + facts.facet_count):
        exceeds |= _is_full(requests, cap, requests.facets[k], listed, count)
    return exceeds
