"""Which article a feed's entry is."""

from collections.abc import Container

from messages.events import Article, stable_key
from messages.urls import page_at
from streams.kafka.article_index import ArticleIndex

_UNIQUE_FROM_CHARS = 16  # a shorter id, such as 1042, may be another site's too


def article_id_of(entry: Article, index: ArticleIndex, ids_in_feed: Container[str]) -> str:
    """That of the article with the entry's id or URL, if there is one."""
    own, host = entry.article_id, _host(entry.url)
    known = index.get(own)
    if known and len(own) < _UNIQUE_FROM_CHARS and host and _host(known.url) not in ("", host):
        own = f"{own}-{stable_key(host):x}"
        known = index.get(own)
    if not known and (same := index.at(entry.url)) and (same.is_withdrawn or same.article_id not in ids_in_feed):
        return same.article_id
    return own


def _host(url: str | None) -> str:
    page = page_at(url)
    return page.host if page else ""
