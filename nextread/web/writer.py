"""Writes to Kafka for many requests at once: those that come during one flush share the next."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from messages.problems import Problem
from messages.topics import own_headers
from nextread.web.replies import unavailable
from serving.disk import disk_problem
from streams.kafka.clients import DeliveryError, KafkaSettings, Producer

_CONFIRMED_WITHIN_S = 10.0
_LOOK_AT_DISK_EVERY_S = 0.02
_MOST_WAITING_BYTES = 64 * 2**20


class Record(NamedTuple):
    topic: str
    value: bytes | None
    key: str
    based_on: int | None = None


class Writer:
    def __init__(self, kafka: KafkaSettings, broker_disk: Path | None) -> None:
        """`broker_disk` is a folder on the disk of the local broker, if that is the one in use."""
        self._broker_disk = broker_disk
        self._disk_problem: Problem | None = None
        self._looked_s = 0.0
        self._kafka = kafka
        self._producer = Producer(kafka, linger_ms=0)
        self._thread = ThreadPoolExecutor(1)
        self._records: list[Record] = []
        self._bytes = 0
        self._requests: list[asyncio.Future[str | None]] = []
        self._sender: asyncio.Task[None] | None = None

    def problem(self) -> Problem | None:
        if self._broker_disk and time.monotonic() - self._looked_s > _LOOK_AT_DISK_EVERY_S:
            self._disk_problem, self._looked_s = disk_problem(self._broker_disk), time.monotonic()
        return self._disk_problem

    async def write(self, records: Sequence[Record]) -> None:
        """Returns once Kafka has them all."""
        if problem := self.problem():
            raise unavailable(problem.cause)
        if not self.write_later(records):
            raise unavailable("too many writes are waiting for Kafka")
        confirmation: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._requests.append(confirmation)
        try:
            async with asyncio.timeout(_CONFIRMED_WITHIN_S):
                failure = await confirmation
        except TimeoutError:
            failure = "Kafka has not confirmed the write: it is safe to send it again"
        if failure:
            raise unavailable(failure)

    def write_later(self, records: Sequence[Record]) -> bool:
        """False if there is no room for them."""
        if self._bytes > _MOST_WAITING_BYTES:
            return False
        self._records += records
        self._bytes += sum(len(value or key) for _, value, key, _ in records)
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return True

    async def finish(self, timeout_s: float) -> None:
        if self._sender:
            await asyncio.wait([self._sender], timeout=timeout_s)

    async def _send_all(self) -> None:
        while self._records or self._requests:
            records, requests = self._records, self._requests
            self._records, self._requests, self._bytes = [], [], 0
            failure = await asyncio.get_running_loop().run_in_executor(self._thread, self._send, records)
            for confirmation in requests:
                if not confirmation.done():
                    confirmation.set_result(failure)

    def _send(self, records: list[Record]) -> str | None:
        try:
            for topic, value, key, based_on in records:
                self._producer.send(topic, value, key, headers=own_headers(based_on))
            self._producer.flush()
        except DeliveryError as error:
            self._producer = Producer(self._kafka, linger_ms=0)  # one that has failed stays failed
            return str(error)
        return None
