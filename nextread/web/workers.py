"""Which worker keeps which readers, as the status topic tells it, and the way to each."""

import asyncio
import random
from contextlib import suppress

from messages.events import shard_of
from messages.queries import Answer, Endpoint, Query
from nextread.web.replies import unavailable
from streams.admin import partition_count
from streams.kafka import KafkaSettings
from streams.queries import WorkerLine
from streams.reading import KafkaUnavailable
from streams.status import IntakeStatus, StatusBoard, WorkerStatus

_LOOK_EVERY_S = 0.2
_ANSWERED_WITHIN_S = 5.0
_ASK_AGAIN_AFTER_S = 0.02


class Workers:
    def __init__(self, kafka: KafkaSettings) -> None:
        self.model_version: int | None = None
        self._board = StatusBoard(kafka, timeout_s=2)
        self._shard_count = partition_count(kafka, kafka.topics.histories)
        self._lines: dict[Endpoint, WorkerLine] = {}
        self._owners: dict[int, WorkerLine] = {}
        self._has_intake = False

    def missing(self) -> str | None:
        """What keeps the service from being ready."""
        if len(self._owners) < self._shard_count:
            return f"{self._shard_count - len(self._owners)} of {self._shard_count} shards have no worker that is ready"
        return None if self._has_intake else "the intake or Kafka is down"

    def has_owner(self, user_id: str) -> bool:
        return shard_of(user_id, self._shard_count) in self._owners

    async def ask(self, query: Query) -> Answer:
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWERED_WITHIN_S):
                while True:
                    if (line := self._line_for(query.user_id)) and (answer := await line.ask(query)):
                        return answer
                    await asyncio.sleep(_ASK_AGAIN_AFTER_S)
        raise unavailable("no worker is ready to answer")

    async def follow(self) -> None:
        while True:
            try:
                await asyncio.to_thread(self._board.refresh)
                self._note([worker for worker in self._board.all(WorkerStatus) if worker.endpoint])
                self._has_intake = self._board.one(IntakeStatus) is not None
            except KafkaUnavailable:
                self._has_intake = False  # the workers that are known can still answer
            await asyncio.sleep(_LOOK_EVERY_S)

    def _note(self, workers: list[WorkerStatus]) -> None:
        live = {worker.endpoint: worker for worker in workers if worker.endpoint}
        for endpoint in self._lines.keys() - live.keys():
            self._lines.pop(endpoint).close()
        self._lines |= {endpoint: WorkerLine(endpoint) for endpoint in live.keys() - self._lines.keys()}
        self._owners = {shard: self._lines[endpoint] for endpoint, worker in live.items() for shard in worker.shards}
        self.model_version = max((worker.model_version or 0 for worker in workers), default=0) or None

    def _line_for(self, user_id: str | None) -> WorkerLine | None:
        if user_id is None:
            return random.choice(list(self._owners.values())) if self._owners else None
        return self._owners.get(shard_of(user_id, self._shard_count))
