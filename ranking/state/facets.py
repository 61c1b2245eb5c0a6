"""An article's categories, portals, tags and authors, as exact numbers that rules and filters can look for."""

from typing import Any

from messages.events import stable_key
from ranking.arrays import Longs, kernel

CATEGORY, PORTAL, TAG, AUTHOR = range(4)
KINDS = 4
NO_FACET = 0


@kernel
def facet(kind: int, code: int) -> int:
    return code * KINDS + kind


def facet_of_label(kind: int, label: str) -> int:
    """For tags and authors, whose case does not matter and which are too many to be numbered."""
    return (stable_key(label.casefold()) // KINDS or 1) * KINDS + kind


@kernel
def has_facet(facts: Any, facets: Longs, wanted: int) -> bool:
    """The main category is among the facts, so that most articles need no facets."""
    found = wanted == facet(CATEGORY, facts.category)
    for k in range(facts.facets, facts.facets + facts.facet_count):
        found |= facets[k] == wanted
    return bool(found)
