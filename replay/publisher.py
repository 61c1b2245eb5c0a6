"""Events onto the input topics."""

import os
from collections.abc import Sequence

from messages.events import Article, Impression, LogEvent, Pageview
from messages.parsing.parser import to_json
from messages.topics import REPLAY_HEADER, Topics
from streams.kafka.clients import KafkaSettings, Producer


def record_of(event: LogEvent, topics: Topics) -> tuple[str, bytes, str]:
    """Its topic, value and key."""
    if isinstance(event, Pageview):
        return topics.pageviews, to_json(event), event.user_id
    if isinstance(event, Article):
        return topics.articles, to_json(event), event.article_id
    return topics.impressions if isinstance(event, Impression) else topics.conversions, to_json(event), event.user_id


class Publisher:
    """Kafka stamps each record with the present: with the event's own time, retention would delete it at once."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._producer = Producer(kafka)
        self._topics = kafka.topics
        self._name = os.urandom(8)
        self._sent = 0

    def send(self, events: Sequence[LogEvent]) -> None:
        for event in events:
            headers = [(REPLAY_HEADER, self._name + self._sent.to_bytes(8))]
            self._producer.send(*record_of(event, self._topics), headers=headers)
            self._sent += 1

    def flush(self) -> None:
        self._producer.flush()
