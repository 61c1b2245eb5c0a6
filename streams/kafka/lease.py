"""Lets one process at a time hold a role. Others wait, and one of them takes over when it dies."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streams.kafka.clients import SESSION_TIMEOUT_S, AccessDenied, KafkaSettings
from streams.kafka.reading import consumer

log = logging.getLogger(__name__)

_ELECTION = {"partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": 2000}


@contextmanager
def lease(kafka: KafkaSettings, role: str, holder: str, stop: threading.Event) -> Iterator[bool]:
    """Waits until a consumer group gives this process the journal's one partition; yields False if stopped first.

    A restarted process with the same `holder` name gets its lease back at once. A holder that cannot reach the group
    carries on until it hears that another has the lease, since a `FencedProducer` keeps two from writing.
    """
    held, done = threading.Event(), threading.Event()
    owned: set[TopicPartition] = set()

    def on_assign(member: Consumer, partitions: list[TopicPartition]) -> None:
        member.incremental_assign(partitions)
        member.pause(partitions)
        owned.update(partitions)
        if owned:
            held.set()
        elif held.is_set():
            _give_up(f"The role {role} has passed to another process")

    def stay_in_group() -> None:
        while not done.is_set():
            if (message := member.poll(0.5)) is None or (error := message.error()) is None:
                continue
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                _give_up(AccessDenied("Read", f"group {kafka.group}-{role}-lease"))
            if error.fatal():
                _give_up(f"The role {role} has passed to another process: {error.str()}")
        member.close()

    identity = {"group.instance.id": holder, "session.timeout.ms": SESSION_TIMEOUT_S * 1000}
    member = consumer(kafka, f"{role}-lease", _ELECTION | identity)
    member.subscribe([kafka.topics.journal], on_assign=on_assign, on_revoke=lambda _, at: owned.difference_update(at))
    thread = threading.Thread(target=stay_in_group, daemon=True)
    thread.start()
    try:
        while not held.wait(0.1) and not stop.is_set():
            pass
        yield held.is_set()
    finally:
        done.set()
        thread.join(1)


def _give_up(cause: object) -> None:
    log.error("%s", cause)
    os._exit(1)  # the role's own thread may be busy for minutes
