"""The embed agent: it keeps Milvus in step with the `articles` topic, and puts model versions live."""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from threading import Event as Flag
from typing import Any

from faust.types import TP

from messages.columns import InputSettings
from messages.errors import UserError
from messages.events import Event, ModelLive
from messages.parsing import Parser, Rejected
from serving.embedder import Embedder, Library
from serving.index import IndexUnavailable
from serving.scorer import ScorerUnavailable
from serving.switch import Services
from serving.text_settings import TextSettings
from streams import faust_internals, journal
from streams.faust_app import AgentHost, make_app
from streams.kafka import KafkaSettings, Producer
from streams.reading import Offsets
from streams.status import EmbedderStatus, Heartbeat

log = logging.getLogger(__name__)

_ANNOUNCE_AGAIN_S = 6 * 3600  # so that retention never takes the last announcement
_PREVIOUS_KEPT_S = 600
_RETRY_S = 1.0
_QUIET_S = 2.0


class EmbedAgent:
    """It commits no offsets: a new version needs every article's text, so each start reads the whole topic."""

    def __init__(
        self,
        kafka: KafkaSettings,
        inputs: InputSettings,
        services: Services,
        text: TextSettings,
        folder: Path,
        patient: bool,
    ) -> None:
        """A patient one announces no version that lacks any vectors, since patient workers would wait for those."""
        self._patient = patient
        self._kafka = kafka
        self._parser = Parser(inputs)
        self._models = services.models
        self._embedder = Embedder(services.index, services.scorer, text, Library())
        self._producer = Producer(kafka)
        self._host = AgentHost(make_app(kafka, "embedder", folder))
        offsets = Offsets(kafka, kafka.topics.articles)
        self._read = {TP(*partition): offset for partition, offset in offsets.starts().items()}
        self._backlog_end = sum(offsets.ends().values())
        self._arrivals: deque[Event] = deque()
        self._resume_from: dict[TP, int] = {}
        self._fetched: dict[TP, int] = {}
        self._working: asyncio.Future[None] | None = None
        self._read_s = self._announced_s = time.monotonic()
        self._previous, self._retire_at_s = 0, 0.0
        self._kept: set[int] = set()
        self._status = EmbedderStatus(0, 0, None)

    async def run(self, stop: Flag) -> None:
        articles = self._host.app.topic(self._kafka.topics.articles, acks=False, allow_empty=True)
        self._host.agent(articles, "embed", self._collect)
        self._host.app.on_partitions_revoked.connect(self._remember_place)
        with Heartbeat(self._kafka, "embedder", lambda: self._status):
            await self._host.run(stop, self._tick, lambda: asyncio.sleep(0))

    async def _collect(self, stream: Any) -> None:
        async for event in stream.events():
            message = event.message
            with suppress(Rejected):  # the intake reports it
                self._arrivals.append(self._parser.article(message.key, message.value))
            self._read[message.tp], self._read_s = message.offset + 1, time.monotonic()

    async def _remember_place(self, *_: object, **__: object) -> None:
        if faust_internals.has_joined_before(self._host.app):
            self._resume_from = self._resume_from or dict(self._read)

    async def _tick(self) -> None:
        if faust_internals.settled_generation(self._host.app) is not None:
            await self._keep_place()
        if self._working is None or self._working.done():
            if self._working:
                self._working.result()
            arrivals = [self._arrivals.popleft() for _ in range(len(self._arrivals))]
            self._working = asyncio.ensure_future(asyncio.to_thread(self._work, arrivals, sum(self._read.values())))

    async def _keep_place(self) -> None:
        consumer = self._host.app.consumer
        assigned = consumer.assignment()
        # A rebalance drops the messages that Faust had fetched and not yet delivered.
        for partition in assigned & set(self._resume_from):
            await consumer.seek(partition, self._resume_from.pop(partition))
        # The last offsets may never be delivered: markers of transactions, or withdrawals that were compacted away.
        if time.monotonic() - self._read_s > _QUIET_S:
            fetched = {partition: await consumer.position(partition) or 0 for partition in assigned}
            if fetched == self._fetched and time.monotonic() - self._read_s > _QUIET_S:
                self._read |= fetched
            self._fetched, self._read_s = fetched, time.monotonic()

    def _work(self, arrivals: list[Event], position: int) -> None:
        embedder = self._embedder
        embedder.note(arrivals)
        try:
            # Not before the topic has been read, as the newest articles are to go first.
            if position >= self._backlog_end and (wanted := self._models.wanted()):
                self._keep_versions_in_use(wanted.version)
                embedder.add_version(wanted)
                self._status.pending, self._status.position = embedder.pending, position
                embedder.work()
                is_fit = embedder.is_fit_to_replace(wanted.version, self._status.announced)
                if is_fit and not (self._patient and embedder.pending):
                    self._announce(wanted.version)
        except (IndexUnavailable, ScorerUnavailable, UserError) as error:
            log.warning("%s; trying again", error)
            time.sleep(_RETRY_S)
        self._status.pending, self._status.position = embedder.pending, position

    def _announce(self, version: int) -> None:
        previous = self._status.announced
        if version != previous or time.monotonic() - self._announced_s > _ANNOUNCE_AGAIN_S:
            journal.append(self._producer, self._kafka, [ModelLive(version)])
            self._producer.flush()
            self._status.announced, self._announced_s = version, time.monotonic()
            log.info("Version %d is live", version)
        if version != previous:
            self._previous, self._retire_at_s = previous or version - 1, time.monotonic() + _PREVIOUS_KEPT_S
            self._keep_versions_in_use(version)

    def _keep_versions_in_use(self, wanted: int) -> None:
        """Workers use the previous version until they have loaded the live one. Any other would only hold things up."""
        if (live := self._status.announced) is None:
            # Nothing is dropped: the index may hold a version from before a restart, which workers still use.
            self._embedder.work_only_on({wanted})
            return
        versions = {wanted, live, self._previous if time.monotonic() < self._retire_at_s else live}
        if versions != self._kept:
            self._embedder.keep_only(versions)
            self._kept = versions
