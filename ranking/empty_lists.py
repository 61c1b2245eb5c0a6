"""Why a list has no items."""

from typing import Any

import numpy as np

from ranking.state.catalogue import NEVER, Catalogue


def why_empty(catalogue: Catalogue, request: Any) -> str:
    facts = catalogue.facts[: len(catalogue)]
    left = facts["arrived"] != NEVER
    if not left.any():
        return "no article is known: send them to the articles topic or to POST /v1/articles"
    for field in ("publisher", "portal"):
        if not (left := left & (np.isin(facts[field], (0, request[field])) | (request[field] == 0))).any():
            return f"no article is of the pageview's {field}_id"
    if not (left & (facts["published_ms"] <= request["now_ms"]) & (request["now_ms"] < facts["expires_ms"])).any():
        return "every article has expired or is not yet published, at the time of the pageview"
    return "the reader has read every article that is not blocked"
