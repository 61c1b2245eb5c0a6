"""Brings the articles in line with what the feeds list, and undoes nothing that anyone else has decided."""

import time
from collections.abc import Sequence
from itertools import batched

from msgspec.structs import replace

from messages.events import Article, stable_key
from messages.parsing.parser import to_json
from messages.topics import own_headers
from streams.feeds.claims import merged
from streams.feeds.identity import article_id_of
from streams.feeds.ledger import Ledger
from streams.feeds.settings import Feed
from streams.kafka.articles import AcceptedArticles
from streams.kafka.clients import KafkaSettings, KafkaUnavailable, Producer

_PATIENCE_S = 30.0
_BATCH = 500
_ATTEMPTS = 5


class Updater:
    def __init__(self, kafka: KafkaSettings, feeds: Sequence[Feed]) -> None:
        self._topic = kafka.topics.articles
        self._feeds = {stable_key(feed.url) for feed in feeds}
        self._producer = Producer(kafka)
        self._articles = AcceptedArticles(kafka, _PATIENCE_S)
        self._ledger = Ledger(kafka, self._producer)
        self._settled: dict[int, dict[Article, str]] = {}  # by feed: the entries that call for nothing, with their ids

    def update(self, feed: Feed, entries: Sequence[Article]) -> None:
        key, own_ids = stable_key(feed.url), {entry.article_id for entry in entries}
        before = self._settled.get(key, {})
        settled = {entry: before[entry] for entry in entries if entry in before}
        for batch in batched((entry for entry in entries if entry not in before), _BATCH, strict=False):
            self._catch_up()
            offered = []
            for entry in batch:
                article_id = article_id_of(entry, self._articles.index, own_ids)
                offered.append(replace(entry, article_id=article_id))
                settled[entry] = article_id
            self._settle(key, list({article.article_id: article for article in reversed(offered)}.values()))
        self._settled[key] = settled

    def keep_house(self) -> None:
        self._catch_up()
        if self._settled.keys() == self._feeds:
            listed = {article_id for settled in self._settled.values() for article_id in settled.values()}
            self._ledger.expire(listed, time.time_ns() // 1_000_000)
        self._producer.flush()

    def _catch_up(self) -> None:
        while self._articles.read(0):  # an archive may take longer than the patience
            pass
        self._articles.catch_up()
        self._ledger.keep_withdrawn_urls(self._articles.index)

    def _settle(self, feed: int, offered: list[Article]) -> None:
        """The intake drops a write that another change has overtaken, so each is looked at again until it shows."""
        for _ in range(_ATTEMPTS):
            changes = {article: change for article in offered if (change := self._change(feed, article))}
            self._producer.flush()  # the claims go first, or a crash would make our own write look like an editor's
            if not (offered := list(changes)):
                return
            headers = own_headers(based_on=self._articles.position)
            for article in changes.values():
                self._producer.send(self._topic, to_json(article), article.article_id, headers=headers)
            self._producer.flush()
            self._articles.catch_up()
        raise KafkaUnavailable("its articles keep changing")

    def _change(self, feed: int, offered: Article) -> Article | None:
        article_id, now_ms = offered.article_id, time.time_ns() // 1_000_000
        known = self._articles.index.get(article_id)
        if known and known.is_withdrawn:
            return None
        current = self._articles.fetch(known) if known else None
        if known and not current:
            raise KafkaUnavailable("an article is being replaced")
        article, claims = merged(current, self._ledger.claims(article_id), offered, feed, self._feeds, now_ms)
        self._ledger.note(article_id, claims, article.url, now_ms)
        return None if article == current else article
