"""A command's line to the workers of a running service."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing

import uvloop

from messages.errors import UserError
from nextread.web.replies import Refusal
from nextread.web.workers import Workers
from streams.kafka.admin import require_topics
from streams.kafka.clients import KafkaSettings

_PATIENCE_S = 45.0  # outlasts a worker's restart


def with_workers[Result](
    kafka: KafkaSettings, job: Callable[[Workers], Awaitable[Result]], most_queries: int = 1
) -> Result:
    async def run() -> Result:
        following = asyncio.create_task(workers.follow())
        try:
            return await job(workers)
        except Refusal as refusal:
            advice = "see `nextread status`, and that this machine reaches http.worker_host"
            raise UserError(f"{refusal}: {advice}") from None
        finally:
            following.cancel()

    require_topics(kafka)
    with closing(Workers(kafka, most_queries, _PATIENCE_S)) as workers:
        return uvloop.run(run())
