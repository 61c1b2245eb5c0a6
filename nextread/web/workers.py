"""Which worker keeps which readers, as the status topic tells it, and the way to each."""

import asyncio
import math
import random
import time
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from messages.events import shard_of
from messages.problems import Problem
from messages.queries import Answer, Endpoint, ListQuery, Query
from nextread.web.replies import unavailable
from streams.kafka.clients import KafkaSettings, KafkaUnavailable
from streams.status.board import StatusBoard
from streams.status.roles import EmbedderStatus, WebStatus
from streams.worker.queries import MOST_QUERIES, WorkerLine

_LOOK_EVERY_S = 0.2
_LOOKS_A_REFRESH = 5
_ANSWERED_WITHIN_S = 5.0
_ASK_AGAIN_AFTER_S = 0.02
_OWN_REPORT_WITHIN_MS = 2500
_FAILOVER_S = 30.0  # how long Kafka may take to replace a broker, and the roles to be heard again


class Workers:
    def __init__(
        self, kafka: KafkaSettings, most_queries: int = MOST_QUERIES, patience_s: float = _ANSWERED_WITHIN_S
    ) -> None:
        """A worker is given `most_queries` at once."""
        self._most_queries = most_queries
        self._patience_s = patience_s
        self.outage: Problem | None = Problem("role_down", "The web role is starting")
        self.problems: list[Problem] = []
        self._board = StatusBoard(kafka, timeout_s=2)
        self.shard_count = 1  # until a worker is heard
        self._lines: dict[Endpoint, WorkerLine] = {}
        # A shard keeps its last worker until another claims it, since a silence may be Kafka's and not the worker's.
        self._owners: dict[int, Endpoint] = {}
        self._heard: dict[int, Endpoint] = {}
        self._whole_version: int | None = None
        self._newest_version = 0
        self._well_s = self._kafka_failed_s = -math.inf

    @property
    def searched_version(self) -> int | None:
        """For similar articles."""
        return self._whole_version or self._newest_version or None

    def has_owner(self, user_id: str) -> bool:
        return shard_of(user_id, self.shard_count) in self._heard

    async def ask(self, query: Query) -> Answer:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience_s):
                while True:
                    if not (line := self._line_for(query)) or not (answer := await line.ask(query)):
                        await asyncio.sleep(_ASK_AGAIN_AFTER_S)
                    elif answer.merged_into:
                        query = _redirected(query, answer.merged_into)
                    else:
                        return answer
        raise unavailable("no worker is ready to answer")

    async def follow(self) -> None:
        for look in count():
            try:
                if look % _LOOKS_A_REFRESH and self._well_s > self._kafka_failed_s:
                    self._board.glance()
                else:
                    await asyncio.to_thread(self._board.refresh)
                self._note_workers()
                outage, self.problems = self._board.outage(), self._board.problems()
                # While Kafka waits for a dead replica it holds up every report, this role's too, and gives no error.
                if self._well_s > -math.inf and not self._board.all(WebStatus, _OWN_REPORT_WITHIN_MS):
                    self._kafka_failed_s = time.monotonic()
            except KafkaUnavailable as error:
                outage, self._kafka_failed_s = Problem("kafka_unavailable", str(error)), time.monotonic()
                self.problems = [outage]
            if not outage:
                self._well_s = time.monotonic()
            # Or the loss of one broker would take every web role out of its load balancer, while reads still work.
            is_failover = time.monotonic() - min(self._well_s, self._kafka_failed_s) < _FAILOVER_S
            self.outage = None if is_failover else outage
            await asyncio.sleep(_LOOK_EVERY_S)

    def close(self) -> None:
        self._board.close()

    def _note_workers(self) -> None:
        workers = self._board.workers()
        self._heard = {shard: worker.endpoint for worker in workers if worker.endpoint for shard in worker.answering}
        self._owners |= self._heard
        endpoints = set(self._owners.values())
        for endpoint in self._lines.keys() - endpoints:
            self._lines.pop(endpoint).close()
        self._lines |= {
            endpoint: WorkerLine(endpoint, self._most_queries) for endpoint in endpoints - self._lines.keys()
        }
        if workers:
            self.shard_count = workers[-1].shard_count
            self._newest_version = max(worker.model_version or 0 for worker in workers)
        if embedder := self._board.one(EmbedderStatus):
            self._whole_version = embedder.whole

    def _line_for(self, query: Query) -> WorkerLine | None:
        shard = shard_of(query.user_id, self.shard_count) if query.user_id else query.shard
        if shard is None:
            endpoints = list((self._heard or self._owners).values())
            return self._lines[random.choice(endpoints)] if endpoints else None
        endpoint = self._owners.get(shard)
        return self._lines[endpoint] if endpoint else None


def _redirected(query: Query, user_id: str) -> Query:
    if isinstance(query, ListQuery):
        return replace(query, user_id=user_id, sent_as=query.sent_as or query.user_id)
    return replace(query, user_id=user_id)
