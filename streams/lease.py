"""Lets one process at a time hold a role. Others wait, and one of them takes over when it dies."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer, TopicPartition

from streams.kafka import SESSION_TIMEOUT_S, KafkaSettings
from streams.reading import consumer

log = logging.getLogger(__name__)

_ELECTION = {"partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": 1000}


@contextmanager
def lease(kafka: KafkaSettings, role: str, holder: str, stop: threading.Event) -> Iterator[bool]:
    """Waits until a consumer group gives this process the journal's one partition; yields False if stopped first.

    A restarted process with the same `holder` name gets its lease back at once.
    """
    held, done = threading.Event(), threading.Event()

    def on_assign(member: Consumer, partitions: list[TopicPartition]) -> None:
        member.incremental_assign(partitions)
        member.pause(partitions)
        if partitions:
            held.set()

    def on_revoke(_: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions and not done.is_set():
            log.error("The role %s has passed to another process", role)
            os._exit(1)  # at once: whatever it is in the middle of must not be written

    def stay_in_group() -> None:
        while not done.is_set():
            member.poll(0.2)
        member.close()

    identity = {"group.instance.id": holder, "session.timeout.ms": SESSION_TIMEOUT_S * 1000}
    member = consumer(kafka, f"{role}-lease", _ELECTION | identity)
    member.subscribe([kafka.topics.journal], on_assign=on_assign, on_revoke=on_revoke)
    thread = threading.Thread(target=stay_in_group, daemon=True)
    thread.start()
    try:
        while not held.wait(0.1) and not stop.is_set():
            pass
        yield held.is_set()
    finally:
        done.set()
        thread.join(1)
