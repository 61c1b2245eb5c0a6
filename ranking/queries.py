"""Candidates for queries, from the signals as they stand. A query changes nothing."""

from collections.abc import Sequence

import numpy as np

from messages.events import Pageview
from messages.queries import MAX_LIMIT, ListQuery
from ranking.arrays import Rows
from ranking.candidates import Candidates, Quotas
from ranking.engine import Engine
from ranking.features.context import describe_context
from ranking.filters import with_filters
from ranking.requests import Lists
from ranking.sources.named import offer_named
from ranking.sources.neighbours import Place
from ranking.state.catalogue import NO_ARTICLE
from ranking.state.histories import Reader


def ask(
    engine: Engine, queries: Sequence[ListQuery], pageviews: list[Pageview], readers: Sequence[Reader], quotas: Quotas
) -> Candidates:
    """For readers who stand at these pageviews, which are all of the present."""
    lists, places = _lists_for(engine, queries, pageviews, readers, quotas)
    views = engine.uncounted(np.array([row for row, _ in places], np.int32), pageviews[0].timestamp_ms)
    views.list_index[:] = np.arange(len(places))
    features = engine.live.gather_and_describe(views, lists, places, quotas)
    return Candidates(pageviews, places, views.counted, lists, features, describe_context(lists), views)


def sift(
    engine: Engine,
    queries: Sequence[ListQuery],
    pageviews: Sequence[Pageview],
    readers: Sequence[Reader],
    distinct_stories: bool,
) -> Rows:
    """[queries, MAX_LIMIT]: those of each query's neighbours that may be shown."""
    lists, _ = _lists_for(engine, queries, pageviews, readers, Quotas(MAX_LIMIT, distinct_stories=distinct_stories))
    for index, query in enumerate(queries):
        rows = [engine.catalogue.rows_by_key.get(key, NO_ARTICLE) for key in query.neighbours]
        offer_named(lists, index, np.array(rows, np.int32), engine.catalogue.fingerprints)
    return lists.candidates


def _lists_for(
    engine: Engine,
    queries: Sequence[ListQuery],
    pageviews: Sequence[Pageview],
    readers: Sequence[Reader],
    quotas: Quotas,
) -> tuple[Lists, list[Place]]:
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
    lists = engine.empty_lists(standing, places, quotas)
    lists.asks["number"], lists.asks["now_ms"] = engine.pageview_count, [view.timestamp_ms for view in pageviews]
    return with_filters(lists, queries, engine.catalogue), places
