"""How to reach Kafka, and a producer that cannot lose a message silently."""

import logging
import os
import re
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

import confluent_kafka
import msgspec
from confluent_kafka import KafkaError, KafkaException

from messages.errors import UserError
from messages.topics import Topics

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "NEXTREAD_KAFKA_PASSWORD"
MAX_MESSAGE_BYTES = 4 * 2**20
SESSION_TIMEOUT_S = 8  # how long the work of a dead process waits for another; brokers allow no less than 6
_TRANSACTION_TIMEOUT_S = 120
_Positive = Annotated[int, msgspec.Meta(ge=1)]


class KafkaSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    servers: str = ""
    group: str = "nextread"
    partitions: _Positive = 8
    replication: _Positive | None = None  # the cluster's default
    retention_days: _Positive = 30
    topics: Topics = Topics()
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str = ""
    ca_file: str = ""
    certificate_file: str = ""
    key_file: str = ""

    @property
    def accepted_topic(self) -> str:
        return self.topics.accepted or re.sub(r"[^\w.-]", "_", f"{self.group}-accepted", flags=re.ASCII)

    def password(self) -> str:
        """Read on demand, so that it is in no settings object that could be printed."""
        if PASSWORD_VARIABLE not in os.environ:
            raise UserError(f"{self.security_protocol} needs a password: set {PASSWORD_VARIABLE}")
        return os.environ[PASSWORD_VARIABLE]

    def client_config(self) -> dict[str, Any]:
        config = {
            "bootstrap.servers": self.servers,
            "security.protocol": self.security_protocol,
            "ssl.ca.location": self.ca_file,
            "ssl.certificate.location": self.certificate_file,
            "ssl.key.location": self.key_file,
        }
        if self.security_protocol.startswith("SASL"):
            config |= {
                "sasl.mechanism": self.sasl_mechanism,
                "sasl.username": self.username,
                "sasl.password": self.password(),
            }
        quick = {
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 1000,
            # A broker that hangs closes no connection. By default a client waits a minute for it, and five for news.
            "socket.timeout.ms": 6000,
            "api.version.request.timeout.ms": 4000,
            "topic.metadata.refresh.interval.ms": 4000,
            "metadata.max.age.ms": 900_000,
            "logger": log,
        }
        return {name: value for name, value in config.items() if value} | quick


class DeliveryError(UserError):
    pass


class KafkaUnavailable(UserError):
    pass


class AccessDenied(UserError):
    def __init__(self, operation: str, resource: str) -> None:
        super().__init__(f"Kafka denies access: this user needs the ACL {operation} on the {resource}")


class Producer:
    """Keeps each partition in order. Once `flush` returns, Kafka has everything that was sent."""

    def __init__(self, kafka: KafkaSettings, linger_ms: float = 5, options: dict[str, Any] | None = None) -> None:
        """One that does not linger also hears of each delivery, which costs a call but ends a `flush` at once."""
        self._failure: DeliveryError | None = None
        self._producer = confluent_kafka.Producer(
            kafka.client_config()
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",  # as Java clients hash keys
                "compression.type": "lz4",
                "linger.ms": linger_ms,
                "message.max.bytes": MAX_MESSAGE_BYTES,
                "queue.buffering.max.kbytes": 65_536,
                "delivery.report.only.error": linger_ms > 0,
                "on_delivery": self._note_failure,
            }
            | (options or {})
        )

    def send(self, topic: str, value: bytes | None, key: str | bytes | None = None, **options: Any) -> None:
        """`options` are `partition` and `headers`. Waits while the local queue is full."""
        while True:
            try:
                return self._producer.produce(topic, value, key, **options)
            except BufferError:
                self._producer.poll(0.01)
                self._raise_failure()
            except KafkaException as error:
                self._raise_failure()
                raise self._explained(error.args[0], topic) from error

    def flush(self) -> None:
        # Without delivery reports librdkafka only notices an empty queue when the wait ends, so the waits are short.
        try:
            while self._producer.flush(0.001):
                pass
        except KafkaException as error:
            raise self._explained(error.args[0], None) from error
        self._raise_failure()

    def _note_failure(self, error: KafkaError | None, message: confluent_kafka.Message) -> None:
        if error is not None and not self._failure:
            self._failure = self._explained(error, message.topic())

    def _explained(self, error: KafkaError, topic: str | None) -> DeliveryError:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return DeliveryError(AccessDenied("Write", f"topic {topic}"))
        return DeliveryError(f"Kafka did not take a message{f' for the topic {topic}' if topic else ''}: {error.str()}")

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure


class FencedProducer(Producer):
    """For a role that one process holds at a time. Once the next holder has made its own, Kafka refuses this one."""

    def __init__(self, kafka: KafkaSettings, role: str) -> None:
        self._role, self._id = role, f"{kafka.group}-{role}"
        self._topics = f"topics {kafka.topics.journal} and {kafka.accepted_topic}"
        options = {"transactional.id": self._id, "transaction.timeout.ms": _TRANSACTION_TIMEOUT_S * 1000}
        super().__init__(kafka, linger_ms=0, options=options)
        self._finish(self._producer.init_transactions)

    def commit(self) -> None:
        self.flush()
        self._finish(self._producer.commit_transaction)

    def _finish(self, step: Callable[[float], None]) -> None:
        """And begins the next transaction, which Kafka only hears of with its first message."""
        deadline_s = time.monotonic() + _TRANSACTION_TIMEOUT_S
        while True:
            try:
                step(10)
                return self._producer.begin_transaction()
            except KafkaException as error:
                if not error.args[0].retriable() or time.monotonic() > deadline_s:
                    raise self._explained(error.args[0], None) from error

    def _raise_failure(self) -> None:
        if self._failure is not None:
            try:
                self._producer.commit_transaction(1)
            except KafkaException as error:  # the messages only say that they were purged, and this says why
                raise self._explained(error.args[0], None) from error
            raise self._failure

    def _explained(self, error: KafkaError, topic: str | None) -> DeliveryError:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return DeliveryError(AccessDenied("Write", self._topics))
        if error.code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            return DeliveryError(AccessDenied("Write", f"transactional id {self._id}"))
        if error.code() in (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH):
            return DeliveryError(f"The role {self._role} has passed to another process")
        return super()._explained(error, topic)
