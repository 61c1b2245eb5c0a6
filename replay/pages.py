"""The article at each address that a log's pageviews name."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from urllib.parse import urldefrag

from messages.events import Article
from messages.page_events import Skip
from messages.parsing.values import Rejected, to_id, to_id_or_url, to_url
from messages.urls import Page, is_address, page_at, without_campaigns
from streams.kafka.article_index import ArticleIndex


class Pages:
    def __init__(self, articles: Callable[[], Iterable[Article]] | None) -> None:
        """Without articles, each page is one."""
        self.has_articles = articles is not None
        self._articles = articles or tuple
        self._ids: dict[Page, str] = {}
        self._find = lru_cache(200_000)(self._look_up)

    def by_id(self, value: object, column: str) -> str | None:
        """An id that is no article's is kept."""
        found = to_id_or_url(value, column)
        return to_id(self._find(found, True) or found, column) if found and is_address(found) else found

    def by_url(self, value: object, column: str) -> str | None:
        url = to_url(value, column)
        found = url and self._find(url, not self.has_articles)
        if url and not found and page_at(url):
            raise Rejected(Skip.UNKNOWN_URL)
        return to_id(found, column)

    def _look_up(self, url: str, names_others: bool) -> str | None:
        """Another page's id is its address as first seen, without campaign and fragment."""
        if self.has_articles and (article_id := self._index.id_at(url)):
            return article_id
        if not names_others or not (page := page_at(url)):
            return None
        if page not in self._ids:
            bare = without_campaigns(urldefrag(url.strip()).url)
            self._ids[page] = bare if is_address(bare) or "://" in bare else f"https://{bare}"
        return self._ids[page]

    @cached_property
    def _index(self) -> ArticleIndex:
        index = ArticleIndex()
        for number, article in enumerate(self._articles()):
            index.put(article, number)
        return index
