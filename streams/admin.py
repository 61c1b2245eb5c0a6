"""The topics that nextread needs, and how long each keeps its messages."""

import logging
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from messages.errors import UserError
from streams.kafka import MAX_MESSAGE_BYTES, PASSWORD_VARIABLE, KafkaSettings

CONNECT_TIMEOUT_S = 8.0
_CREATE_TIMEOUT_S = 30.0
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS


class _Topic(NamedTuple):
    partitions: int
    config: dict[str, object]


def ensure_topics(kafka: KafkaSettings) -> None:
    """Creates the topics that are missing. Those that exist are used as they are."""
    cluster = _Cluster(kafka)
    existing = cluster.topics()
    if missing := {name: topic for name, topic in _layout(kafka).items() if name not in existing}:
        cluster.create(missing)
        existing = cluster.topics()
    _check(kafka, existing)


def require_topics(kafka: KafkaSettings) -> None:
    _check(kafka, _Cluster(kafka).topics())


def partition_count(kafka: KafkaSettings, topic: str) -> int:
    existing = _Cluster(kafka).topics()
    if topic not in existing:
        raise _missing(kafka, [topic])
    return existing[topic]


def _layout(kafka: KafkaSettings) -> dict[str, _Topic]:
    names = kafka.topics
    return {
        names.articles: _Topic(1, {"cleanup.policy": "compact", "segment.ms": _DAY_MS}),
        names.pageviews: _Topic(kafka.partitions, _kept_for(kafka.retention_days)),
        names.recommendations: _Topic(kafka.partitions, _kept_for(3)),
        names.impressions: _Topic(kafka.partitions, _kept_for(kafka.retention_days)),
        names.deletions: _Topic(1, _kept_for(kafka.retention_days)),
        names.rules: _Topic(1, {"cleanup.policy": "compact", "segment.ms": _DAY_MS}),
        names.dead_letters: _Topic(1, _kept_for(14)),
        names.journal: _Topic(1, _kept_for(kafka.retention_days) | {"max.message.bytes": MAX_MESSAGE_BYTES}),
        names.histories: _Topic(kafka.partitions, _kept_for(365, "compact,delete")),
        names.status: _Topic(1, _kept_for(1, "compact,delete") | {"segment.ms": _HOUR_MS, "segment.bytes": 2**20}),
    }


def _kept_for(days: int, policy: str = "delete") -> dict[str, object]:
    """Kafka drops and compacts whole segments, so a quiet topic must start new ones by the clock."""
    retention_ms = days * _DAY_MS
    return {"cleanup.policy": policy, "retention.ms": retention_ms, "segment.ms": min(retention_ms // 4, _DAY_MS)}


def _check(kafka: KafkaSettings, existing: dict[str, int]) -> None:
    if missing := [name for name in _layout(kafka) if name not in existing]:
        raise _missing(kafka, missing)
    if (count := existing[kafka.topics.journal]) != 1:
        raise UserError(
            f"The topic {kafka.topics.journal} has {count} partitions, but the journal keeps one order and needs "
            "exactly 1: create it again, or name another journal topic"
        )


def _missing(kafka: KafkaSettings, names: list[str]) -> UserError:
    return UserError(f"Kafka at {kafka.servers} has no topic {', '.join(names)}: `nextread run` creates the topics")


class _Cluster:
    """An admin client whose failures are single lines."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._errors: list[KafkaError] = []
        config = kafka.client_config()
        config.update(logger=logging.Logger(__name__, logging.CRITICAL + 1), error_cb=self._errors.append)
        try:
            self._admin = AdminClient(config)
        except KafkaException as error:
            raise UserError(f"The Kafka settings cannot be used: {error.args[0].str()}") from error

    def topics(self) -> dict[str, int]:
        """Partition counts by name. Asks for all topics, since some clusters create one that is asked for."""
        deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
        timeout_s = 1.0
        while True:
            try:
                topics = self._admin.list_topics(timeout=timeout_s).topics
                return {name: len(topic.partitions) for name, topic in topics.items() if topic.partitions}
            except KafkaException as error:
                self._admin.poll(0)
                self._raise_if_refused()
                timeout_s = deadline_s - time.monotonic()
                if timeout_s <= 0.1:
                    raise UserError(
                        f"Cannot reach Kafka at {self._kafka.servers} over {self._kafka.security_protocol}: "
                        "check the address and the security protocol, and that the broker is running"
                    ) from error

    def create(self, topics: dict[str, _Topic]) -> None:
        requests = [
            NewTopic(name, partitions, self._kafka.replication, config={key: str(config[key]) for key in config})
            for name, (partitions, config) in topics.items()
        ]
        for name, outcome in self._admin.create_topics(requests, request_timeout=_CREATE_TIMEOUT_S).items():
            try:
                outcome.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another process was first
                    raise UserError(f"Kafka would not create the topic {name}: {error.args[0].str()}") from error
        # Brokers hear of a new topic a moment after the controller has agreed to it.
        deadline_s = time.monotonic() + _CREATE_TIMEOUT_S
        while not topics.keys() <= self.topics().keys() and time.monotonic() < deadline_s:
            time.sleep(0.02)

    def _raise_if_refused(self) -> None:
        for error in self._errors:
            if error.code() == KafkaError._AUTHENTICATION:
                raise UserError(
                    f"Kafka at {self._kafka.servers} refused the user {self._kafka.username!r}: "
                    f"check the user name, the SASL mechanism and {PASSWORD_VARIABLE}"
                )
            if error.code() == KafkaError._SSL:
                raise UserError(
                    f"TLS with Kafka at {self._kafka.servers} failed: "
                    "check ca_file, the client's certificate, and that the broker's certificate names this host"
                )
