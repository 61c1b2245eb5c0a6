"""The pages that readers chose from, and who went on to subscribe. The pageviews stay as they are."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from random import Random

from msgspec.structs import replace

from messages.events import Conversion, Impression, Pageview
from replay.newsroom.desk import Piece
from replay.newsroom.rhythm import DAY_MS, MINUTE_MS

PLACEMENT = "front"
_PAGE_LENGTH = 12
_ATTENTION = [(slot + 1) ** -0.7 for slot in range(_PAGE_LENGTH)]  # that each place gets
_SHOWN_FOR_MS = DAY_MS
_VISIT_GAP_MS = 30 * MINUTE_MS
_RETURNS_TO_THE_FRONT = 0.25
_LEAVES_FROM_THE_FRONT = 0.3
_SUBSCRIBERS_AT_FIRST = 0.15
_SUBSCRIBES_AT_A_PAYWALL = 0.12
_SUBSCRIBES_ELSEWHERE = 0.001


def with_front_pages(
    random: Random, pieces: list[Piece], pageviews: list[Pageview]
) -> tuple[list[Pageview], list[Impression]]:
    """Every visit begins at the front page. What was opened stood high on it more often than low."""
    published, latest_ms = [piece.published_ms for piece in pieces], defaultdict[str, int](int)
    views, pages = [], list[Impression]()

    def show(view: Pageview, time_ms: int, opened: list[str]) -> str:
        recent = pieces[bisect_left(published, time_ms - _SHOWN_FOR_MS) : bisect_right(published, time_ms)]
        ids = [p.article.article_id for p in recent if view.portal_id in (p.article.portals or [view.portal_id])]
        shown = [name for name in random.sample(ids, min(len(ids), _PAGE_LENGTH)) if name not in opened]
        slot = random.choices(range(_PAGE_LENGTH), _ATTENTION)[0]
        shown = [*shown[:slot], *opened, *shown[slot:]][:_PAGE_LENGTH]
        pages.append(
            Impression(f"page-{len(pages) + 1}", view.user_id, time_ms, None, view.portal_id, PLACEMENT, (*shown,))
        )
        return pages[-1].recommendation_id

    for view in pageviews:
        begins_visit = view.timestamp_ms - latest_ms[view.user_id] > _VISIT_GAP_MS
        latest_ms[view.user_id] = view.timestamp_ms
        if begins_visit and random.random() < _LEAVES_FROM_THE_FRONT:
            show(view, view.timestamp_ms - 10 * MINUTE_MS, [])
        if begins_visit or random.random() < _RETURNS_TO_THE_FRONT:
            view = replace(view, recommendation_id=show(view, view.timestamp_ms - 1000, [view.article_id]))
        views.append(view)
    return views, sorted(pages, key=lambda page: page.timestamp_ms)


def with_subscriptions(
    random: Random, pieces: list[Piece], pageviews: list[Pageview]
) -> tuple[list[Pageview], list[Conversion]]:
    """A visitor subscribes at a paywall, and some categories persuade far more than others."""
    articles = {piece.article.article_id: piece.article for piece in pieces}
    persuasion = defaultdict[object, float](lambda: random.lognormvariate(-0.5, 1))
    subscribes = defaultdict[str, bool](lambda: random.random() < _SUBSCRIBERS_AT_FIRST)
    views, conversions = [], []
    for view in pageviews:
        views.append(replace(view, is_subscriber=subscribes[view.user_id]))
        article = articles[view.article_id]
        chance = _SUBSCRIBES_AT_A_PAYWALL if article.is_paywalled else _SUBSCRIBES_ELSEWHERE
        if not subscribes[view.user_id] and random.random() < chance * persuasion[article.category]:
            subscribes[view.user_id] = True
            conversions.append(Conversion(view.user_id, view.timestamp_ms + 4000, view.article_id, value=9.0))
    return views, conversions
