"""Why a list has no items."""

from typing import Any

from ranking.rules.eligibility import is_current, is_shown_on
from ranking.state.catalogue import NEVER, Catalogue


def why_empty(catalogue: Catalogue, request: Any) -> str:
    facts = catalogue.facts[: len(catalogue)]
    left = facts["arrived"] != NEVER
    if not left.any():
        return "no article is known: send them to the articles topic or to POST /v1/articles"
    for field in ("publisher", "portal"):
        if not (left := left & is_shown_on(facts[field], request[field])).any():
            return f"no article is of the pageview's {field}_id"
    if not (left & is_current(facts, request["now_ms"])).any():
        return "every article has expired or is not yet published, at the time of the pageview"
    return "the reader has read every article that is not blocked"
