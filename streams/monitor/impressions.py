"""Reads the `impressions` topic no faster than the monitor gets through the pageviews."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from messages.experiments import Impression
from messages.parsing.columns import InputSettings
from messages.parsing.parser import Parser, Rejected, dead_letter
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.offsets import Offsets, Partition
from streams.kafka.reading import TopicReader

_PATIENCE_S = 10.0


class ImpressionFeed:
    def __init__(
        self, kafka: KafkaSettings, inputs: InputSettings, positions: Mapping[Partition, int], from_ms: int
    ) -> None:
        self._dead_letters = kafka.topics.dead_letters
        self._parser = Parser(inputs)
        self._producer = Producer(kafka)
        self._offsets = Offsets(kafka, kafka.topics.impressions)
        self.positions = {at: max(first, positions.get(at, 0)) for at, first in self._offsets.since(from_ms).items()}
        self._reader = TopicReader(kafka, self.positions)
        self._early: list[Any] = []

    def until(self, wall_ms: int) -> Iterator[Impression]:
        """Those that reached Kafka before that time. One that cannot be used becomes a dead letter."""
        if self._offsets.ends() == self.positions:
            return
        limits = {at: max(offset, self.positions.get(at, 0)) for at, offset in self._offsets.since(wall_ms).items()}
        early, self._early = self._early, []
        yield from self._parse(early, limits)
        for messages in self._reader.read_until(limits, _PATIENCE_S):
            yield from self._parse(messages, limits)
        self._producer.flush()
        self.positions = limits

    def _parse(self, messages: list[Any], limits: Mapping[Partition, int]) -> Iterator[Impression]:
        now_ms = time.time_ns() // 1_000_000
        for message in messages:
            topic, number = partition = message.topic(), message.partition()
            if message.offset() >= limits[partition]:
                self._early.append(message)
                continue
            try:
                yield self._parser.impression(message.value(), now_ms)
            except Rejected as reason:
                letter = dead_letter(message.value(), topic, number, message.offset(), str(reason))
                self._producer.send(self._dead_letters, letter)
