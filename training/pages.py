"""Ranks the pages that impressions showed, as a worker would have just before: to learn from, or to give orders."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from messages.events import Event, Impression, Pageview
from messages.placements import Placement
from messages.queries import ListQuery
from messages.recommendations import Recommendation
from ranking.queries import standpoint
from ranking.state.histories import RecentReaders
from serving.recommender import BATCH_SIZE, Recommender, kind_of
from training.data.page_examples import PageExamples

_LONGEST_SPELL_MS = 30_000


class PageOrders(NamedTuple):
    """Asks for the order that each impression's page would have got."""

    from_ms: int
    take: Callable[[list[Recommendation]], object]
    placements: Mapping[str, Placement]


class Page(NamedTuple):
    impression: Impression
    is_example: bool
    is_ordered: bool


def spells(events: Sequence[Event], known_articles: Container[str]) -> Iterator[tuple[int, list[Impression]]]:
    """Impressions that can be ranked together, with the place of the first, since a batch of one costs far more.

    Only what other readers did lies between them, and for a few seconds, so each misses next to nothing.
    """
    start, shown, readers = 0, list[Impression](), set[str]()
    for i, event in enumerate(events):
        if type(event) is Impression:
            is_near = shown and 0 <= event.timestamp_ms - shown[0].timestamp_ms <= _LONGEST_SPELL_MS
            goes_on = is_near and event.user_id not in readers
        else:
            goes_on = type(event) is Pageview and event.article_id in known_articles
        if shown and not (goes_on and i - start < BATCH_SIZE):
            yield start, shown
            shown, readers = [], set()
        if type(event) is Impression:
            start = start if shown else i
            shown.append(event)
        if shown and isinstance(event, Pageview | Impression):
            readers.add(event.user_id)
    if shown:
        yield start, shown


def rank_pages(
    pages: Sequence[Page],
    recommender: Recommender,
    readers: RecentReaders,
    examples: PageExamples,
    orders: PageOrders | None,
) -> None:
    catalogue, queries = recommender.engine.catalogue, [_query_for(page.impression) for page in pages]
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for i, query in enumerate(queries):
        alike[kind_of(query), query.placement].append(i)
    made: dict[int, Recommendation] = {}
    for places in alike.values():
        asked, own, policy = [queries[i] for i in places], [pages[i] for i in places], recommender.policy
        if orders and (placement := orders.placements.get(asked[0].placement or "")):
            policy = policy._replace(lists=placement.list_settings())
        standing = [readers.find(page.impression.user_id).copy() for page in own]
        times_ms = [page.impression.timestamp_ms for page in own]
        views = [standpoint(catalogue, *each) for each in zip(asked, standing, times_ms, strict=True)]
        scored = recommender.score_pages(asked, views, standing, policy)
        for index, page in enumerate(own):
            if page.is_example:
                examples.show(page.impression, scored, index, catalogue.ids)
        if any(page.is_ordered for page in own):
            made.update(zip(places, recommender.orders(scored, policy), strict=True))
    if orders and made:
        orders.take([_as_order(made[i], page.impression) for i, page in enumerate(pages) if page.is_ordered])


def _query_for(impression: Impression) -> ListQuery:
    query = ListQuery(purpose="page", user_id=impression.user_id, page=[*impression.article_ids])
    query.portal_id, query.placement = impression.portal_id, impression.placement
    return query


def _as_order(order: Recommendation, impression: Impression) -> Recommendation:
    order.recommendation_id, order.article_id = impression.recommendation_id, None
    order.placement = impression.placement
    return order
