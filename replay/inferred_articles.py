"""Articles for a log that comes without any, from its pageviews."""

from collections.abc import Iterable, Iterator

from messages.events import Article, LogEvent, Pageview
from messages.parsing.values import MAX_NAMES
from messages.urls import is_address


def with_inferred_articles(chunks: Iterable[list[LogEvent]]) -> Iterator[list[LogEvent]]:
    """Each arrives on a portal with its first pageview there, so that no list knows of it early."""
    places: dict[str, list[tuple[str | None, str | None]]] = {}
    for chunk in chunks:
        events: list[LogEvent] = []
        for event in chunk:
            if type(event) is Pageview:
                own, place = places.setdefault(event.article_id, []), (event.publisher_id, event.portal_id)
                if place not in own and len(own) <= MAX_NAMES:
                    own.append(place)
                    events.append(_article(event.article_id, own))
            events.append(event)
        yield events


def _article(article_id: str, places: list[tuple[str | None, str | None]]) -> Article:
    publishers, portals = (list(dict.fromkeys(names)) for names in zip(*places, strict=True))
    is_everywhere = None in portals or len(places) > MAX_NAMES
    return Article(
        article_id,
        url=article_id if is_address(article_id) else None,
        publisher_id=publishers[0] if len(publishers) == 1 else None,
        portal_id=None if is_everywhere else portals[0] if len(portals) == 1 else tuple(portals),
    )
