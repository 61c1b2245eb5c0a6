"""The routes of the dashboard's figures."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from messages.errors import UserError
from nextread.web.access import needs
from nextread.web.dashboard.prometheus import exposition, exposition_without_kafka
from nextread.web.dashboard.stats import Stats, StatsSource
from nextread.web.keys import Level
from nextread.web.replies import Refusal, reply, unavailable
from serving.disk import disk_problem
from serving.models.versions import ModelFolder
from streams.kafka.clients import KafkaSettings
from streams.monitor.experiment_reports import earlier_reports


def routes(kafka: KafkaSettings, models: Path) -> list[web.AbstractRouteDef]:
    source = StatsSource(kafka, ModelFolder(models))
    thread = ThreadPoolExecutor(1)  # its own: while Kafka is away, the waits must not use up the loop's threads

    reports_before = lru_cache(1)(partial(earlier_reports, kafka))

    async def from_kafka[Result](read: Callable[[], Result]) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, read)
        except UserError as error:
            raise unavailable(str(error)) from error

    async def current() -> Stats:
        return await from_kafka(source.read)

    @needs(Level.EDITOR)
    async def stats(_: web.Request) -> web.StreamResponse:
        """The figures that the dashboard shows."""
        return reply(msgspec.json.encode(await current()))

    @needs(Level.EDITOR)
    async def experiments(_: web.Request) -> web.StreamResponse:
        """The A/B report, and those of earlier experiments."""
        if not (figures := (await current()).figures):
            raise unavailable("The monitor has not reported yet")
        earlier = await from_kafka(partial(reports_before, figures.experiment_began_ms))
        return reply(msgspec.json.encode(msgspec.structs.asdict(figures.experiment) | {"earlier": earlier}))

    @needs(Level.READ)
    async def metrics(_: web.Request) -> web.StreamResponse:
        """The same figures for Prometheus."""
        try:
            body = exposition(await current())
        except Refusal:
            body = exposition_without_kafka(disk_problem(models))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [
        web.get("/metrics", metrics),
        web.get("/v1/stats", stats),
        web.get("/v1/experiments", experiments),
    ]
