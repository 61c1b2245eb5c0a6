"""Candidates for queries, from the signals as they stand. A query changes nothing."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from messages.events import Pageview
from messages.placements import MAX_LIMIT, ListSettings
from messages.queries import ListQuery
from ranking.arrays import Rows
from ranking.candidates import Candidates
from ranking.engine import Engine
from ranking.features.context import describe_context
from ranking.features.showings import describe_showings
from ranking.filters import with_filters
from ranking.requests import Requests
from ranking.rules.rulebook import placement_key
from ranking.rules.variety import Variety
from ranking.sources.named import offer_named, offer_page
from ranking.sources.protocol import Quotas
from ranking.state.catalogue import NO_ARTICLE, Catalogue
from ranking.state.histories import READ, Reader
from ranking.state.neighbours import ScopedArticle


def standpoint(catalogue: Catalogue, query: ListQuery, reader: Reader, now_ms: int) -> Pageview:
    """The pageview that the list is made for: of the named article, or else of the reader's latest.

    It changes the reader, so give it a copy.
    """
    latest = int(np.frombuffer(reader.reads, READ)["article"][-1]) if reader.reads else NO_ARTICLE
    article_id = query.article_id or catalogue.ids[latest]
    stays = query.portal_id in (None, reader.portal_id) and query.publisher_id in (None, reader.publisher_id)
    place = (reader.publisher_id, reader.portal_id) if stays else (query.publisher_id, query.portal_id)
    row = catalogue.rows.get(article_id, NO_ARTICLE)
    if not any(place):
        place = catalogue.home_of(row)
    if row not in (NO_ARTICLE, latest):  # it goes last even if the reader's clock is fast
        reader.add(Pageview("", article_id, max(now_ms, reader.latest_ms)), row)
    if query.is_subscriber is not None:
        reader.is_subscriber = query.is_subscriber
    return Pageview(query.user_id or "", article_id, now_ms, *place)


def candidates_for(
    engine: Engine, queries: Sequence[ListQuery], pageviews: list[Pageview], readers: Sequence[Reader], quotas: Quotas
) -> Candidates:
    """For readers who stand at these pageviews, which are all of the present."""
    requests, places = _requests_for(engine, queries, pageviews, readers, quotas)
    rows = np.array([row for row, _ in places], np.int32)
    in_transit = [[event for event in query.in_transit if type(event) is Pageview] for query in queries]
    views = engine.uncounted(pageviews, rows, pageviews[0].timestamp_ms, in_transit)
    views.request_index[:] = np.arange(len(places))
    showings = None
    if queries[0].purpose == "page":
        for index, query in enumerate(queries):
            offer_page(requests, index, engine.catalogue.listed_rows(query.page))
        showings = describe_showings(engine.exposure.counts(len(requests.facts)), views, requests, readers)
    features = engine.live.gather_and_describe(engine.source_inputs(views, requests, places, quotas))
    context = describe_context(views, requests)
    return Candidates(pageviews, places, views.counted, requests, features, context, views, showings)


def sift(
    engine: Engine,
    queries: Sequence[ListQuery],
    pageviews: Sequence[Pageview],
    readers: Sequence[Reader],
    settings: ListSettings,
) -> Rows:
    """[queries, MAX_LIMIT]: those of each query's neighbours that may be shown."""
    requests, _ = _requests_for(
        engine,
        queries,
        pageviews,
        readers,
        Quotas(MAX_LIMIT).under(settings)._replace(rotate_after=0),
    )
    lengths = np.array([query.limit for query in queries], np.int32)
    variety = Variety(settings.category_cap, settings.distinct_stories, engine.catalogue.fingerprints, lengths)
    for index, query in enumerate(queries):
        rows = [engine.catalogue.rows_by_key.get(key, NO_ARTICLE) for key in query.neighbours]
        offer_named(requests, index, np.array(rows, np.int32), variety)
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
        replace(reader, publisher_id=view.publisher_id, portal_id=view.portal_id)
        for view, reader in zip(pageviews, readers, strict=True)
    ]
    requests = engine.blank_requests(standing, places, [view.timestamp_ms for view in pageviews], quotas)
    records = requests.records
    records["number"], records["placement"] = engine.pageview_count, [placement_key(q.placement) for q in queries]
    records["viewed"] = records["current"] * [bool(query.article_id) for query in queries]
    if queries[0].purpose in ("page", "day"):  # their reader has left the article that they read last
        records["current"] = records["viewed"]
    return with_filters(requests, queries, engine.catalogue), places
