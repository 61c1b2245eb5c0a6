"""Pageviews in and lists out through Kafka, the same way for every system."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import orjson

from benchmarks.workload import Input, pageviews_in, take
from messages.errors import UserError
from replay.publisher import record_of
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.offsets import Offsets
from streams.kafka.reading import TopicReader, value_of

_PATIENCE_S = 60
_LOOK_EVERY_S = 0.02
_Record = tuple[str, bytes, str]


class SteadyRun(NamedTuple):
    delays_ms: list[float]
    lists: list[dict[str, Any]]
    missing: int
    due_s: list[float]  # of each delay

    @property
    def p99_ms(self) -> float:
        return float(np.percentile(self.delays_ms, 99))


def publish(kafka: KafkaSettings, events: Iterable[Input]) -> None:
    _send(Producer(kafka), _records(kafka, events))


class KafkaLoad:
    def __init__(self, kafka: KafkaSettings, events: Iterator[Input]) -> None:
        self._kafka = kafka
        self._events = events
        self._lists = Offsets(kafka, kafka.topics.recommendations)
        self._in_bulk, self._at_once = Producer(kafka), Producer(kafka, linger_ms=0)

    def burst(self, pageviews: int) -> float:
        """Lists a second. The clock runs from the first send, so no stage gets a head start on the backlog."""
        records = _records(self._kafka, take(self._events, pageviews))
        expected = sum(self._lists.ends().values()) + pageviews
        began_s = time.perf_counter()
        _send(self._in_bulk, records)
        while (missing := expected - sum(self._lists.ends().values())) > 0:
            if time.perf_counter() - began_s > _PATIENCE_S:
                raise UserError(f"{missing:,} lists have not come to {self._kafka.topics.recommendations}")
            time.sleep(_LOOK_EVERY_S)
        return pageviews / (time.perf_counter() - began_s)

    def steady(self, rate: float, duration_s: float) -> SteadyRun:
        """Open loop: a delay counts from when the pageview was due, even if it was sent late."""
        events = take(self._events, round(rate * duration_s))
        views, records = pageviews_in(events), _records(self._kafka, events)
        arrivals: list[tuple[float, bytes]] = []
        with closing(TopicReader(self._kafka, self._lists.ends())) as reader, ThreadPoolExecutor(1) as sender:
            reader.read(0.5)  # connects
            began_s = time.perf_counter()
            sending = sender.submit(self._pace, records, began_s, rate)
            while len(arrivals) < len(views) and time.perf_counter() - began_s < duration_s + _PATIENCE_S:
                messages, now_s = reader.read(0.1), time.perf_counter()
                arrivals += [(now_s, value_of(message)) for message in messages]
            sending.result()
        due_s = {(v.user_id, v.article_id, v.timestamp_ms): began_s + i / rate for i, v in enumerate(views)}
        lists, delays_ms, answered_s = [orjson.loads(value) for _, value in arrivals], [], []
        for (arrived_s, _), sent in zip(arrivals, lists, strict=True):
            if asked_s := due_s.pop((sent["user_id"], sent["article_id"], sent["timestamp_ms"]), None):
                delays_ms.append(1000 * (arrived_s - asked_s))
                answered_s.append(asked_s)
        return SteadyRun(delays_ms, lists, len(due_s), answered_s)

    def _pace(self, records: list[_Record], began_s: float, rate: float) -> None:
        sent = 0
        for topic, value, key in records:
            if (early_s := began_s + sent / rate - time.perf_counter()) > 0:
                time.sleep(early_s)
            self._at_once.send(topic, value, key)
            sent += topic == self._kafka.topics.pageviews
        self._at_once.flush()


def _records(kafka: KafkaSettings, events: Iterable[Input]) -> list[_Record]:
    return [record_of(event, kafka.topics) for event in events]


def _send(producer: Producer, records: list[_Record]) -> None:
    for record in records:
        producer.send(*record)
    producer.flush()
