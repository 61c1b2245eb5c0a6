"""The articles as they were last accepted, for the roles that read single ones."""

import time
from typing import NamedTuple, cast

from messages.events import Article, Withdrawal
from streams.kafka.accepted import POSITION_KEY, AcceptedReader, Edit, decoded
from streams.kafka.article_index import ArticleIndex, Indexed
from streams.kafka.clients import KafkaSettings, KafkaUnavailable
from streams.kafka.offsets import Offsets
from streams.kafka.reading import Pace

BEHIND = "the latest articles are not known yet: the intake or Kafka is behind"
_ATTEMPTS = 3


class Found(NamedTuple):
    article: Article | None
    position: int  # how far `articles` had been accepted


class AcceptedArticles:
    """For one thread at a time. A call that takes longer than `patience_s` raises `KafkaUnavailable`."""

    def __init__(self, kafka: KafkaSettings, patience_s: float) -> None:
        self.index = ArticleIndex()
        self.position = 0
        self._patience_s = patience_s
        self._sent = Offsets(kafka, kafka.topics.articles, timeout_s=patience_s)
        self._accepted = AcceptedReader(kafka)
        self._follower = self._accepted.catalogue_reader()
        self._fetcher = self._accepted.catalogue_reader(Pace.SEEKING)
        self._fetcher.seek({})

    def read(self, timeout_s: float) -> bool:
        """Says whether there was anything."""
        messages = self._follower.read(timeout_s, most=500)
        for message in messages:
            if message.key() == POSITION_KEY:
                self.position = decoded(message, int)
            elif isinstance(edit := decoded(message, Edit), Article | Withdrawal):
                self.index.put(edit, cast(int, message.offset()))
        return bool(messages)

    def has_read_all(self) -> bool:
        return self._follower.has_reached(self._accepted.catalogue_end())

    def catch_up(self) -> None:
        """With every write that Kafka had confirmed before the call."""
        deadline_s, sent = time.monotonic() + self._patience_s, sum(self._sent.ends().values())
        while self.position < sent:
            if time.monotonic() > deadline_s:
                raise KafkaUnavailable(BEHIND)
            self.read(0.05)

    def find(self, article_id: str) -> Found:
        for _ in range(_ATTEMPTS):
            self.catch_up()
            entry = self.index.get(article_id)
            if not entry or entry.is_withdrawn:
                return Found(None, self.position)
            if article := self.fetch(entry):
                return Found(article, self.position)
            time.sleep(0.1)
        raise KafkaUnavailable("the article is being replaced")

    def fetch(self, entry: Indexed) -> Article | None:
        """None if a later value has replaced it."""
        partition, offset = self._accepted.catalogue, cast(int, entry.offset)
        self._fetcher.seek({partition: offset})
        try:
            [message, *_] = next(self._fetcher.read_until({partition: offset + 1}, self._patience_s), [None])
        finally:
            self._fetcher.seek({})
        return decoded(message, Article) if message and message.offset() == offset else None
