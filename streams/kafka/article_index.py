"""Finds where an article is in the accepted topic, by its id, its URL or words of its title."""

import sqlite3
import threading
import unicodedata
from typing import Any, NamedTuple

from messages.events import Article, Withdrawal, stable_key
from messages.urls import Page, if_short, is_address, page_at

_SEARCHED_CHARS = 200
_MOST_WORDS = 8
_SLICE = 2**63 // 128  # of the keys: a search lets lookups in between its slices

_SCHEMA = """
CREATE TABLE articles (
    key INTEGER PRIMARY KEY, article_id, offset, url, publisher_id, portal_id, published_ms,
    host, page_key, path_key, title
);
CREATE INDEX by_page ON articles (page_key);
CREATE INDEX by_path ON articles (path_key) WHERE path_key IS NOT NULL;
CREATE INDEX withdrawn ON articles (key) WHERE offset IS NULL;
"""
_PUT = "REPLACE INTO articles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_WITHDRAW = "INSERT INTO articles (key, article_id) VALUES (?, ?) ON CONFLICT DO UPDATE SET offset = NULL, title = NULL"
_RESTORE_URL = (
    "UPDATE articles SET url = ?, host = ?, page_key = ?, path_key = ? WHERE key = ? AND offset IS NULL AND url IS NULL"
)
_SELECT = "SELECT article_id, offset, url, publisher_id, portal_id, published_ms FROM articles WHERE "
_HOSTS = "SELECT DISTINCT host FROM articles WHERE page_key IN (?, ?) OR path_key = ? LIMIT 2"
_LATEST_FIRST = " ORDER BY published_ms DESC, offset DESC LIMIT ?"


class Indexed(NamedTuple):
    article_id: str
    offset: int | None  # in the accepted topic; None if it is withdrawn
    url: str | None
    publisher_id: str | None
    portal_id: str | None  # if it has only one
    published_ms: int | None

    @property
    def is_withdrawn(self) -> bool:
        return self.offset is None


class ArticleIndex:
    """It may be called from any thread."""

    def __init__(self) -> None:
        self.portals: set[str] = set()  # that any article has named
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def put(self, edit: Article | Withdrawal, offset: int) -> None:
        """A withdrawn article keeps its URL."""
        key = stable_key(edit.article_id)
        if isinstance(edit, Withdrawal):
            self._run(_WITHDRAW, key, edit.article_id)
            return
        self.portals.update(edit.portals)
        url = if_short(edit.url)
        facts = edit.article_id, offset, url, edit.publisher_id, edit.only_portal, edit.published_at_ms
        address = url or (edit.article_id if is_address(edit.article_id) else None)
        self._run(_PUT, key, *facts, *_keys_of(address), _folded(edit.title or ""))

    def restore_url(self, article_id: str, url: str) -> None:
        """Of a withdrawn article whose record Kafka has compacted away."""
        self._run(_RESTORE_URL, url, *_keys_of(url), stable_key(article_id))

    def get(self, article_id: str) -> Indexed | None:
        return next(iter(self._select("key = ?", stable_key(article_id))), None)

    def at(self, url: str | None) -> Indexed | None:
        """Of several with one URL the latest, and a withdrawn one only if there is no other."""
        if not (page := page_at(url)):
            return None
        keys = _key_of(page), _key_of(page._replace(query=""))
        # A path alone is on the one site that has it.
        hosts = [(page.host,)] if page.host else self._run(_HOSTS, *keys, keys[1])
        host = hosts[0][0] if len(hosts) == 1 else ""
        order = "host = '', offset IS NULL, published_ms DESC, offset DESC"
        for key in dict.fromkeys(keys):
            if found := self._select(f"page_key = ? AND host IN (?, '') ORDER BY {order} LIMIT 1", key, host):
                return found[0]
        # A feed's links often carry a parameter of its own, which the canonical URL lacks.
        found = [] if page.query else self._select("path_key = ? AND host = ? LIMIT 2", keys[0], host)
        return found[0] if len(found) == 1 else None

    def id_at(self, address: str) -> str | None:
        """For a pageview that names its article so. An id may be an address too."""
        found = self.get(address) or self.at(address)
        return found.article_id if found else None

    def withdrawn(self) -> list[Indexed]:
        return self._select("offset IS NULL")

    def search(self, text: str, most: int) -> list[Indexed]:
        """The article with this id or URL, then those whose titles hold all of its words, latest first."""
        words, found = _folded(text).split()[:_MOST_WORDS], list[Indexed]()
        condition = "key BETWEEN ? AND ? AND offset IS NOT NULL" + " AND instr(title, ?)" * len(words)
        for start in range(0, 2**63, _SLICE):
            found += self._select(condition + _LATEST_FIRST, start, start + _SLICE - 1, *words, most)
        found.sort(key=lambda entry: (entry.published_ms or 0, entry.offset), reverse=True)
        named = [entry for entry in (self.get(text.strip()), self.at(text)) if entry and not entry.is_withdrawn]
        return list(dict.fromkeys([*named, *found]))[:most]

    def _select(self, condition: str, *values: object) -> list[Indexed]:
        return [*map(Indexed._make, self._run(_SELECT + condition, *values))]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()


def _key_of(page: Page) -> int:
    return stable_key(f"{page.path}\0{page.query}")


def _keys_of(url: str | None) -> tuple[str | None, int | None, int | None]:
    """Its host, the key of the rest, and that without the query if it has one."""
    if not (page := page_at(url)):
        return None, None, None
    return page.host, _key_of(page), _key_of(page._replace(query="")) if page.query else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_SEARCHED_CHARS]).casefold()
