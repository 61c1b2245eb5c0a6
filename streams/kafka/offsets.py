"""Where partitions begin and end, asked so that the loss of a broker only delays the answer."""

import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from streams.kafka.clients import AccessDenied, KafkaSettings, KafkaUnavailable

Partition = tuple[str, int]
PATIENCE_S = 60.0
_FIRST_ATTEMPT_S = 2.0
_PARTITIONS_KNOWN_FOR_S = 1.0
_NO_SUCH_TIME = -1
_NO_REFRESHES = {"topic.metadata.refresh.interval.ms": 300_000}  # a client that fails is replaced anyway


class Offsets:
    """A partition ends where its first open transaction begins, unless `uncommitted` messages count too."""

    def __init__(
        self,
        kafka: KafkaSettings,
        *topics: str,
        timeout_s: float = PATIENCE_S,
        uncommitted: bool = False,
        may_grow: bool = True,
    ) -> None:
        """Unless the topics `may_grow`, their partitions are looked up once."""
        self._may_grow = may_grow
        self._config = kafka.client_config() | _NO_REFRESHES | {"log_level": 2}
        self._admin = AdminClient(self._config)
        self._topics = topics
        self._timeout_s = timeout_s
        self._isolation = IsolationLevel.READ_UNCOMMITTED if uncommitted else IsolationLevel.READ_COMMITTED
        self._described: list[Any] = []
        self._discovered_s = float("-inf")

    @property
    def partitions(self) -> list[Partition]:
        return [(topic.name, number) for topic in self._descriptions() for number in range(len(topic.partitions))]

    @property
    def identity(self) -> str:
        """It differs for another cluster, or a topic made anew, where saved offsets would mean something else."""
        return "-".join(f"{topic.topic_id.get_most_significant_bits() % 2**64:016x}" for topic in self._descriptions())

    def discover(self) -> list[Partition]:
        def describe(timeout_s: float) -> list[Any]:
            answers = self._admin.describe_topics(TopicCollection(list(self._topics)), request_timeout=timeout_s)
            return [answers[topic].result() for topic in self._topics]

        self._described, self._discovered_s = self._retried(describe), time.monotonic()
        return self.partitions

    def starts(self) -> dict[Partition, int]:
        return self._ask(OffsetSpec.earliest(), least=0)

    def ends(self) -> dict[Partition, int]:
        return self._ask(OffsetSpec.latest(), least=0)

    def since(self, wall_ms: int) -> dict[Partition, int]:
        ends, found = self.ends(), self._ask(OffsetSpec.for_timestamp(wall_ms), least=_NO_SUCH_TIME)
        return {at: end if found[at] == _NO_SUCH_TIME else found[at] for at, end in ends.items()}

    def _descriptions(self) -> list[Any]:
        """Not asked for at first, so that a role can start while Kafka replaces a broker."""
        if not self._described:
            self.discover()
        return self._described

    def _ask(self, spec: Any, least: int) -> dict[Partition, int]:
        if self._may_grow and time.monotonic() - self._discovered_s > _PARTITIONS_KNOWN_FOR_S:
            self.discover()
        requests = {TopicPartition(*partition): spec for partition in self.partitions}

        def offsets(timeout_s: float) -> dict[Partition, int]:
            answers = self._admin.list_offsets(requests, isolation_level=self._isolation, request_timeout=timeout_s)
            found = {(at.topic, at.partition): answer.result().offset for at, answer in answers.items()}
            if min(found.values()) < least:  # what the client gives, with no error, when a leader has gone
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
            return found

        return self._retried(offsets)

    def _retried[Answer](self, request: Callable[[float], Answer]) -> Answer:
        began_s, attempt_s = time.monotonic(), min(_FIRST_ATTEMPT_S, self._timeout_s)
        while True:
            try:
                return request(attempt_s)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise AccessDenied("Describe", f"topics {', '.join(self._topics)}") from error
                # The old client would keep to the old leader, or to its old epoch.
                self._admin = AdminClient(self._config)
                waited_s = time.monotonic() - began_s
                if waited_s >= self._timeout_s:
                    raise KafkaUnavailable(f"Kafka does not answer: {error.args[0].str()}") from error
                attempt_s = max(attempt_s, waited_s / 4)
                time.sleep(0.1)
