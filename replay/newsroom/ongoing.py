"""A generated newsroom that has been running for three days, and goes on for a month."""

import heapq
from collections.abc import Iterator
from random import Random

from msgspec.structs import replace

from messages.events import Article, Pageview
from replay.newsroom import Newsroom, time_of
from replay.newsroom.audience import passers_by, read
from replay.newsroom.desk import publish
from replay.newsroom.rhythm import DAY_MS, HOUR_MS, START_MS
from replay.newsroom.writing import load_topics

_PRESENT_MS = START_MS + 3 * DAY_MS + 15 * HOUR_MS  # an afternoon, when there is news
_END_MS = _PRESENT_MS + 30 * DAY_MS
_READERS, _ARTICLES_A_DAY = 850, 115
_VISIT_EVERY_MS = 1500


class OngoingNewsroom:
    def __init__(self, seed: int, now_ms: int, site: str) -> None:
        """Its articles and pictures have their addresses under `site`."""
        self._seed, self._shift_ms, topics = seed, now_ms - _PRESENT_MS, load_topics()
        self._topic_count = len(topics)
        self._pieces = publish(Random(f"desk {seed}"), topics, _END_MS, _ARTICLES_A_DAY)
        self.articles = [
            replace(
                piece.article,
                url=f"{site}/{piece.article.category}/{piece.article.article_id}",
                image_url=f"{site}/pictures/{piece.article.category}/{piece.article.article_id}.svg",
                published_at_ms=piece.published_ms + self._shift_ms,
            )
            for piece in self._pieces
        ]
        views = read(Random(f"audience {seed}"), self._pieces, len(topics), _READERS, _PRESENT_MS)
        published = [article for article in self.articles if time_of(article) <= now_ms]
        self.past = Newsroom(published, [*map(self._shifted, views)], {})

    def events_from(self, now_ms: int) -> Iterator[Article | Pageview]:
        """In time order: every article that `past` lacks, and pageviews from then on."""
        random, start_ms = Random(f"passers-by {self._seed}"), now_ms - self._shift_ms
        views = passers_by(random, self._pieces, self._topic_count, start_ms, _END_MS, _VISIT_EVERY_MS)
        articles: list[Article | Pageview] = [*self.articles[len(self.past.articles) :]]
        return iter(heapq.merge(articles, map(self._shifted, views), key=time_of))

    def _shifted(self, view: Pageview) -> Pageview:
        return replace(view, timestamp_ms=view.timestamp_ms + self._shift_ms)
