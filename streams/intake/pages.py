"""From a tracker's event to a pageview: the article at its URL, and the reading time that pings add."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from messages.events import Article, Event, Pageview, Withdrawal
from messages.page_events import PageEvent, Skip
from messages.parsing.values import MAX_ID_LENGTH
from messages.reading_time import ReadingTimes
from messages.urls import is_address
from streams.kafka.article_index import ArticleIndex


class PageResolver:
    def __init__(self, has_pings: bool) -> None:
        self._index: ArticleIndex | None = None  # only a site that sends addresses pays for it
        self._edits = 0
        self._readings = ReadingTimes[Pageview]() if has_pings else None

    def prepare_for(self, outcomes: Iterable[object], accepted: Callable[[], Iterable[list[Event]]]) -> None:
        if self._index is None and any(type(own) is PageEvent and _names_a_page(own) for own in outcomes):
            self._index = ArticleIndex()
            for events in accepted():
                for event in events:
                    self.note(event)

    def note(self, event: Event) -> None:
        if self._index is not None and isinstance(event, Article | Withdrawal):
            self._edits += 1
            self._index.put(event, self._edits)

    def pageview(self, event: Pageview | PageEvent) -> Pageview | Skip:
        """A ping gives its pageview again, with the reading time so far."""
        view = event.view if isinstance(event, PageEvent) else event
        if isinstance(event, PageEvent) and self._index and _names_a_page(event):
            if article_id := self._index.id_at(view.article_id):
                view = replace(view, article_id=article_id)
            elif event.is_url or len(view.article_id) > MAX_ID_LENGTH:
                return Skip.UNKNOWN_URL
        if isinstance(event, PageEvent) and event.is_ping:
            found = self._readings and self._readings.ping(
                view.user_id, view.article_id, view.timestamp_ms, view.engaged_s
            )
            return replace(found[0], engaged_s=found[1], received_ms=view.received_ms) if found else Skip.PING
        if self._readings:
            self._readings.begin(view.user_id, view.article_id, view.timestamp_ms, view.engaged_s, view)
        return view


def _names_a_page(event: PageEvent) -> bool:
    return event.is_url or is_address(event.view.article_id)
