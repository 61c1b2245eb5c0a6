"""How to reach Kafka, and a producer that cannot lose a message silently."""

import logging
import os
from typing import Annotated, Any, Literal

import confluent_kafka
import msgspec

from messages.errors import UserError
from messages.topics import Topics

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "NEXTREAD_KAFKA_PASSWORD"
MAX_MESSAGE_BYTES = 4 * 2**20
SESSION_TIMEOUT_S = 8  # how long the work of a dead process waits for another; brokers allow no less than 6
_Positive = Annotated[int, msgspec.Meta(ge=1)]


class KafkaSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    servers: str = ""
    group: str = "nextread"
    partitions: _Positive = 8
    replication: _Positive = 1
    retention_days: _Positive = 30
    topics: Topics = Topics()
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str = ""
    ca_file: str = ""
    certificate_file: str = ""
    key_file: str = ""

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
        quick = {"socket.nagle.disable": True, "reconnect.backoff.max.ms": 1000, "logger": log}
        return {name: value for name, value in config.items() if value} | quick


class DeliveryError(UserError):
    pass


class Producer:
    """Keeps each partition in order. Once `flush` returns, Kafka has everything that was sent."""

    def __init__(self, kafka: KafkaSettings, linger_ms: float = 5) -> None:
        """One that does not linger also hears of each delivery, which costs a call but ends a `flush` at once."""
        self._failure: str | None = None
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
        )

    def send(self, topic: str, value: bytes | None, key: str | bytes | None = None, **options: Any) -> None:
        """`options` are `partition` and `headers`. Waits while the local queue is full."""
        while True:
            try:
                return self._producer.produce(topic, value, key, **options)
            except BufferError:
                self._producer.poll(0.01)
                self._raise_failure()

    def flush(self) -> None:
        # Without delivery reports librdkafka only notices an empty queue when the wait ends, so the waits are short.
        while self._producer.flush(0.001):
            pass
        self._raise_failure()

    def _note_failure(self, error: confluent_kafka.KafkaError | None, message: confluent_kafka.Message) -> None:
        if error is not None:
            self._failure = f"Kafka did not take a message for the topic {message.topic()}: {error.str()}"

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise DeliveryError(self._failure)
