"""The topics that nextread needs, and how long each keeps its messages."""

import logging
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from messages import dead_letters
from messages.errors import UserError
from streams.kafka import accepted
from streams.kafka.clients import MAX_MESSAGE_BYTES, PASSWORD_VARIABLE, AccessDenied, KafkaSettings, KafkaUnavailable
from streams.kafka.offsets import Offsets

CONNECT_TIMEOUT_S = 8.0
_CREATE_TIMEOUT_S = 30.0
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_CLUSTER_DEFAULT = -1
# Confluent Cloud refuses segments of under 50 MiB or four hours.
_SMALL_SEGMENTS: dict[str, object] = {"segment.bytes": 50 * 2**20, "segment.ms": 6 * _HOUR_MS}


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


def shard_count(kafka: KafkaSettings) -> int:
    """The partitions that the histories topic began with. If added ones counted, readers would lose their histories."""
    offsets = Offsets(kafka, kafka.topics.histories)
    return accepted.AcceptedReader(kafka).first_value(f"shards {offsets.identity}", len(offsets.partitions))


def _layout(kafka: KafkaSettings) -> dict[str, _Topic]:
    names = kafka.topics
    # Compaction must not take an edit or a withdrawal before an intake that has been down could read it.
    edits = {
        "cleanup.policy": "compact",
        "segment.ms": _DAY_MS,
        "min.compaction.lag.ms": kafka.retention_days * _DAY_MS,
    }
    # A broker that is away for longer than a tombstone lasts keeps the deleted history.
    deleting = {"max.compaction.lag.ms": 7 * _DAY_MS, "delete.retention.ms": kafka.retention_days * _DAY_MS}
    return {
        names.articles: _Topic(1, edits),
        names.pageviews: _Topic(kafka.partitions, _kept_for(kafka.retention_days)),
        names.recommendations: _Topic(kafka.partitions, _kept_for(3)),
        names.impressions: _Topic(kafka.partitions, _kept_for(kafka.retention_days)),
        names.conversions: _Topic(1, _kept_for(kafka.retention_days)),
        names.merges: _Topic(1, _kept_for(kafka.retention_days)),
        names.deletions: _Topic(1, _kept_for(kafka.retention_days)),
        names.rules: _Topic(1, edits),
        names.dead_letters: _Topic(1, _kept_for(dead_letters.KEPT_DAYS)),
        names.journal: _Topic(1, _kept_for(kafka.retention_days) | {"max.message.bytes": MAX_MESSAGE_BYTES}),
        names.histories: _Topic(kafka.partitions, _kept_for(365, "compact,delete") | deleting),
        names.status: _Topic(1, _kept_for(1, "compact,delete") | _SMALL_SEGMENTS),
        kafka.accepted_topic: _Topic(len(accepted.PARTITIONS), _SMALL_SEGMENTS | {"cleanup.policy": "compact"}),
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
    if (count := existing[kafka.accepted_topic]) < len(accepted.PARTITIONS):
        raise UserError(
            f"The topic {kafka.accepted_topic} needs {len(accepted.PARTITIONS)} partitions, and has {count}"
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
                timeout_s = min(deadline_s - time.monotonic(), CONNECT_TIMEOUT_S / 3)  # the next may ask another broker
                if timeout_s <= 0.1:
                    raise KafkaUnavailable(
                        f"Cannot reach Kafka at {self._kafka.servers} over {self._kafka.security_protocol}: "
                        "check the address and the security protocol, and that the broker is running"
                    ) from error

    def create(self, topics: dict[str, _Topic]) -> None:
        replicas = self._kafka.replication or _CLUSTER_DEFAULT
        requests = [
            NewTopic(name, partitions, replicas, config={key: str(config[key]) for key in config})
            for name, (partitions, config) in topics.items()
        ]
        for name, outcome in self._admin.create_topics(requests, request_timeout=_CREATE_TIMEOUT_S).items():
            try:
                outcome.result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise AccessDenied("Describe, or Create if it is missing,", f"topic {name}") from error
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
