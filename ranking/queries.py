"""Candidates for queries, from the signals as they stand. A query changes nothing."""

from collections.abc import Sequence

import numpy as np

from messages.events import Pageview
from messages.queries import MAX_LIMIT, ListQuery
from ranking.arrays import Rows
from ranking.candidates import Candidates
from ranking.engine import Engine
from ranking.features.context import describe_context
from ranking.filters import with_filters
from ranking.requests import Requests
from ranking.sources.named import offer_named
from ranking.sources.protocol import Quotas
from ranking.state.catalogue import NO_ARTICLE
from ranking.state.histories import Reader
from ranking.state.neighbours import ScopedArticle


def candidates_for(
    engine: Engine, queries: Sequence[ListQuery], pageviews: list[Pageview], readers: Sequence[Reader], quotas: Quotas
) -> Candidates:
    """For readers who stand at these pageviews, which are all of the present."""
    requests, places = _requests_for(engine, queries, pageviews, readers, quotas)
    rows, in_transit = np.array([row for row, _ in places], np.int32), [query.in_transit for query in queries]
    views = engine.uncounted(pageviews, rows, pageviews[0].timestamp_ms, in_transit)
    views.request_index[:] = np.arange(len(places))
    features = engine.live.gather_and_describe(engine.source_inputs(views, requests, places, quotas))
    return Candidates(pageviews, places, views.counted, requests, features, describe_context(views, requests), views)


def sift(
    engine: Engine,
    queries: Sequence[ListQuery],
    pageviews: Sequence[Pageview],
    readers: Sequence[Reader],
    distinct_stories: bool,
) -> Rows:
    """[queries, MAX_LIMIT]: those of each query's neighbours that may be shown."""
    requests, _ = _requests_for(
        engine, queries, pageviews, readers, Quotas(MAX_LIMIT, distinct_stories=distinct_stories)
    )
    for index, query in enumerate(queries):
        rows = [engine.catalogue.rows_by_key.get(key, NO_ARTICLE) for key in query.neighbours]
        offer_named(requests, index, np.array(rows, np.int32), engine.catalogue.fingerprints)
    return requests.candidates


def _requests_for(
    engine: Engine,
    queries: Sequence[ListQuery],
    pageviews: Sequence[Pageview],
    readers: Sequence[Reader],
    quotas: Quotas,
) -> tuple[Requests, list[ScopedArticle]]:
    places = [
        (
            engine.catalogue.rows.get(view.article_id, NO_ARTICLE),
            engine.scopes.closest(view.publisher_id, view.portal_id),
        )
        for view in pageviews
    ]
    standing = [
        Reader(view.publisher_id, view.portal_id, reader.reads) for view, reader in zip(pageviews, readers, strict=True)
    ]
    requests = engine.blank_requests(standing, places, quotas)
    requests.records["number"], requests.records["now_ms"] = (
        engine.pageview_count,
        [view.timestamp_ms for view in pageviews],
    )
    return with_filters(requests, queries, engine.catalogue), places
