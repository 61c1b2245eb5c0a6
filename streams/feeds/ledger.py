"""What polling must remember, kept in the accepted topic: the feeds' claims, and the URLs of withdrawn articles."""

from collections.abc import Container

import msgspec

from ranking.state.clock import DAY_MS
from streams.feeds.claims import Claims
from streams.kafka.accepted import AcceptedReader, AcceptedWriter
from streams.kafka.article_index import ArticleIndex
from streams.kafka.clients import KafkaSettings, Producer

_CLAIMS, _WITHDRAWN = b"feed claims:", b"withdrawn url:"
_CLAIMS_KEPT_MS = 30 * DAY_MS


class _Record(msgspec.Struct):
    claims: Claims
    url: str | None  # in case it is withdrawn, and Kafka compacts its record away, while this role is down
    changed_ms: int


class Ledger:
    def __init__(self, kafka: KafkaSettings, producer: Producer) -> None:
        accepted = AcceptedReader(kafka)
        self._writer = AcceptedWriter(kafka, producer)
        self._records: dict[bytes, _Record] = accepted.lookups(_CLAIMS, _Record)
        self._withdrawn: dict[bytes, str] = accepted.lookups(_WITHDRAWN, str)

    def claims(self, article_id: str) -> Claims:
        record = self._records.get(article_id.encode())
        return record.claims if record else Claims()

    def note(self, article_id: str, claims: Claims, url: str | None, now_ms: int) -> None:
        before = self._records.get(key := article_id.encode())
        if not before or (before.claims, before.url) != (claims, url):
            self._records[key] = _Record(claims, url, now_ms)
            self._writer.put_lookup(_CLAIMS + key, self._records[key])

    def expire(self, listed: Container[str], now_ms: int) -> None:
        for key, record in list(self._records.items()):
            if record.changed_ms < now_ms - _CLAIMS_KEPT_MS and key.decode() not in listed:
                del self._records[key]
                self._writer.drop_lookup(_CLAIMS + key)

    def keep_withdrawn_urls(self, index: ArticleIndex) -> None:
        """A withdrawal has only an id, and a feed may list the same page under another."""
        for entry in index.withdrawn():
            key = entry.article_id.encode()
            kept, listed = self._withdrawn.get(key), self._records.get(key)
            url = entry.url or kept or (listed.url if listed else None)
            if url and url != kept:
                self._withdrawn[key] = url
                self._writer.put_lookup(_WITHDRAWN + key, url)
            if url and not entry.url:
                index.restore_url(entry.article_id, url)
