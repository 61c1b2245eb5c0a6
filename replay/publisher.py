"""Events onto the input topics."""

import os
from collections.abc import Sequence

from messages.events import Article, Pageview
from messages.parsing.parser import to_json
from messages.topics import REPLAY_HEADER
from streams.kafka.clients import KafkaSettings, Producer


class Publisher:
    """Kafka stamps each record with the present: with the event's own time, retention would delete it at once."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._producer = Producer(kafka)
        self._topics = kafka.topics
        self._name = os.urandom(8)
        self._sent = 0

    def send(self, events: Sequence[Pageview | Article]) -> None:
        for event in events:
            headers = [(REPLAY_HEADER, self._name + self._sent.to_bytes(8))]
            if isinstance(event, Pageview):
                self._producer.send(self._topics.pageviews, to_json(event), event.user_id, headers=headers)
            else:
                self._producer.send(self._topics.articles, to_json(event), event.article_id, headers=headers)
            self._sent += 1

    def flush(self) -> None:
        self._producer.flush()
