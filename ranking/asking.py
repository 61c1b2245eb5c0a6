"""Candidates for queries, from the signals as they stand. A query changes nothing."""

from collections.abc import Sequence

import numpy as np

from messages.events import Pageview
from messages.queries import MAX_LIMIT, ListQuery
from ranking.arrays import Rows
from ranking.batch import Lists
from ranking.candidates import Candidates, Quotas
from ranking.catalogue import NO_ARTICLE
from ranking.context import describe_context
from ranking.engine import Engine
from ranking.filters import with_filters
from ranking.histories import Reader
from ranking.sources.named import offer_named
from ranking.sources.neighbours import Place


def ask(
    engine: Engine, queries: Sequence[ListQuery], pageviews: list[Pageview], readers: Sequence[Reader], quotas: Quotas
) -> Candidates:
    """For readers who stand at these pageviews."""
    lists, places = _lists_for(engine, queries, pageviews, readers, quotas.width)
    views = engine.uncounted(np.array([row for row, _ in places], np.int32))
    views.list_index[:] = np.arange(len(places))
    features = engine.gather_and_describe(views, lists, places, quotas)
    return Candidates(pageviews, places, views.counted, lists, features, describe_context(lists), views)


def sift(
    engine: Engine, queries: Sequence[ListQuery], pageviews: Sequence[Pageview], readers: Sequence[Reader]
) -> Rows:
    """[queries, MAX_LIMIT]: those of each query's neighbours that may be shown."""
    lists, _ = _lists_for(engine, queries, pageviews, readers, MAX_LIMIT)
    for index, query in enumerate(queries):
        rows = [engine.catalogue.rows_by_key.get(key, NO_ARTICLE) for key in query.neighbours]
        offer_named(lists, index, np.array(rows, np.int32))
    return lists.candidates


def _lists_for(
    engine: Engine, queries: Sequence[ListQuery], pageviews: Sequence[Pageview], readers: Sequence[Reader], width: int
) -> tuple[Lists, list[Place]]:
    rows, names = engine.catalogue.rows, engine.catalogue.names
    places = [
        (rows.get(view.article_id, NO_ARTICLE), engine.scopes.closest(view.publisher_id, view.portal_id))
        for view in pageviews
    ]
    lists = engine.empty_lists([reader.reads for reader in readers], places, width)
    lists.asks["number"], lists.asks["now_ms"] = engine.pageview_count, [view.timestamp_ms for view in pageviews]
    lists.asks["publisher"] = [names.known(view.publisher_id) for view in pageviews]
    lists.asks["portal"] = [names.known(view.portal_id) for view in pageviews]
    return with_filters(lists, queries, engine.catalogue), places
