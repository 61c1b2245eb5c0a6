"""A query's filters, in the form that `ranking.requests` checks, so that every source fills its quota despite them."""

from collections.abc import Sequence

import numpy as np

from messages.queries import ListQuery
from ranking.requests import Requests
from ranking.state.catalogue import Catalogue


def with_filters(requests: Requests, queries: Sequence[ListQuery], catalogue: Catalogue) -> Requests:
    named: list[int] = requests.named.tolist()
    for index, query in enumerate(queries):
        is_trending, is_limited = query.purpose == "trending", (query.paywalled, query.max_age_ms) != (None, None)
        if not (query.excluded or query.categories or is_limited or is_trending):
            continue
        request = requests.records[index]
        request["filtered"], request["only_being_read"], request["excluded"] = True, is_trending, len(named)
        named += filter(None, map(catalogue.rows_by_key.get, query.excluded))
        request["categories"] = len(named)
        named += [catalogue.categories.known(category) for category in query.categories]
        request["categories_end"] = len(named)
        request["refused_paywall"] = -1 if query.paywalled is None else not query.paywalled
        request["oldest_ms"] = (
            np.iinfo(np.int64).min if query.max_age_ms is None else request["now_ms"] - query.max_age_ms
        )
    return requests._replace(named=np.array(named, np.int32))
