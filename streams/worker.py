"""The recommend agent: it folds the journal into the live signals, and answers the readers of its own shards."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from threading import Event as Flag
from typing import Any, NamedTuple

from messages.columns import InputSettings
from messages.events import Event
from messages.parsing import Parser
from messages.queries import Answer, Endpoint, Query
from messages.recommendations import Strategy, encode
from ranking.engine import Engine
from serving.answers import Answers
from serving.composer import Policy
from serving.recommender import Recommender
from serving.snapshots import Snapshot
from serving.switch import Services
from streams import faust_internals
from streams.faust_app import AgentHost, make_app
from streams.history_table import Changes, HistoryTable
from streams.journal import Entry, JournalReader
from streams.kafka import KafkaSettings, Producer
from streams.queries import serve_queries
from streams.status import Heartbeat, WorkerStatus

log = logging.getLogger(__name__)

_QUERIES_FIRST_S = 0.025  # while pages wait for answers, the journal is taken in fewer and larger batches
_CHECKPOINT_EVERY_S = 1.0
_CHECKPOINT_WHEN_IDLE_S = 0.1
_SNAPSHOT_EVERY_S = 300.0
_ENTRIES_REREAD = 16


class WorkerOptions(NamedTuple):
    strategy: Strategy
    lists_from_ms: int  # earlier pageviews get no list
    patient: bool
    query_host: str = "127.0.0.1"
    policy: Policy = Policy()


class Worker:
    def __init__(
        self, kafka: KafkaSettings, inputs: InputSettings, services: Services, options: WorkerOptions, folder: Path
    ) -> None:
        self._kafka = kafka
        self._options = options
        self._snapshot = Snapshot(folder / "signals.pickle")
        # The signals hold the journal's entries before `_folded`. Lists have been sent for those before `_answered`.
        saved: tuple[Engine, int, int] = self._snapshot.load() or (Engine(), 0, 0)
        engine, self._folded, self._clock_moved_ms = saved
        self._position = 0
        self._answered = self._snapshot_offset = self._folded
        self._recommender = Recommender(engine, services, options.strategy, options.patient)
        self._recommender.policy = options.policy
        self._journal = JournalReader(kafka, self._folded)
        for articles in self._journal.expired_articles(self._folded, Parser(inputs)):
            self._recommender.score(articles, lambda _: None)
        self._recommender.warm_up()
        log.info("Starting from the signals at journal offset %d", self._folded)
        self._output = Producer(kafka, linger_ms=1)
        self._host = AgentHost(make_app(kafka, "workers", folder))
        self._histories = HistoryTable(self._host.app, kafka, engine.catalogue)
        self._answers = Answers(self._recommender, self._histories.peek)
        self._endpoint: Endpoint | None = None
        self._caught_up_at = 0  # the journal's end when this worker took over its shards
        self._generation: int | None = None  # of the group, when this worker took over its shards
        self._busy = asyncio.Lock()
        self._saving: asyncio.Future[None] | None = None
        self._checkpoint_s = self._snapshot_s = self._handled_s = time.monotonic()
        self._pulled_s = self._queried_s = 0.0
        self._status = WorkerStatus([], 0, 0, None, 0, 0.0)

    async def run(self, name: str, stop: Flag) -> None:
        self._host.agent(faust_internals.pulling_channel(self._host.app, self._pull), "recommend", self._recommend)
        self._host.app.on_partitions_revoked.connect(self._hand_over)
        server, self._endpoint = await serve_queries(self._options.query_host, self._answer_queries)
        with closing(server), Heartbeat(self._kafka, name, lambda: self._status):
            await self._host.run(stop, self._keep_house, self._stop)

    async def _recommend(self, stream: Any) -> None:
        async for generation, entries in stream:
            async with self._busy:
                if generation == self._generation:
                    await self._handle(entries)

    async def _handle(self, entries: list[Entry]) -> None:
        started_s = time.monotonic()
        for _, alike in groupby(entries, self._stage):
            run = list(alike)
            self._histories.open_at(run[0].offset)
            events = [event for entry in run for event in entry.events]
            await self._answer(events, run[0].offset < self._folded, run[-1].message.timestamp()[1])
        self._answered = entries[-1].offset + 1
        self._folded = max(self._folded, self._answered)
        self._position = next((entry.position for entry in reversed(entries) if entry.position), self._position)
        self._handled_s = time.monotonic()
        self._status.busy_s += self._handled_s - started_s
        self._checkpoint_if_due(_CHECKPOINT_EVERY_S)

    async def _answer(self, events: list[Event], already_folded: bool, written_ms: int) -> None:
        """The path of a pageview: history, candidates and scores; its list; and out."""
        score = self._recommender.rescore if already_folded else self._recommender.score
        topic, clock = self._kafka.topics.recommendations, self._recommender.engine.clock
        for batch in self._recommender.batches(events):
            before_ms = clock.now_ms
            scored = score(batch, self._histories.find, self._options.lists_from_ms)
            for message in self._recommender.lists(scored):
                self._output.send(topic, encode(message), message.user_id)
            self._answers.note_deletions(batch)
            if clock.now_ms != before_ms:
                self._clock_moved_ms = written_ms
            self._status.lists += len(scored.candidates.pageviews)
            await asyncio.sleep(0)

    def _answer_queries(self, queries: Sequence[Query]) -> list[Answer | None]:
        """Runs between two batches. Expiry and embargo go on by the wall clock while no pageview moves ours."""
        if not self._takes_queries():
            return [None] * len(queries)
        self._queried_s = time.monotonic()
        idle_ms = max(time.time_ns() // 1_000_000 - self._clock_moved_ms, 0)
        return self._answers.answer(queries, self._recommender.engine.clock.now_ms + idle_ms)

    def _takes_queries(self) -> bool:
        """Not while it may still lack an old withdrawal or deletion."""
        return self._generation is not None and self._answered >= self._caught_up_at

    def _stage(self, entry: Entry) -> tuple[bool, int]:
        """Entries of one stage can be handled together. A shard that was taken over may be behind the signals."""
        return entry.offset < self._folded, sum(start <= entry.offset for start in self._histories.progress.values())

    async def _pull(self) -> tuple[int, list[Entry]]:
        while True:
            generation = faust_internals.settled_generation(self._host.app)
            if generation is None:
                await asyncio.sleep(0.05)
                continue
            if generation != self._generation:
                await self._take_over(generation)
            if time.monotonic() - self._queried_s < _QUERIES_FIRST_S:
                await asyncio.sleep(self._pulled_s + _QUERIES_FIRST_S - time.monotonic())
            if entries := self._journal.read(0) or await asyncio.to_thread(self._journal.read, 0.1):
                self._pulled_s = time.monotonic()
                return generation, entries

    async def _take_over(self, generation: int) -> None:
        async with self._busy:
            await self._finish_saving()
            shards = faust_internals.active_partitions(self._host.app, self._histories.topic)
            self._histories.take_over(shards)
            # A few entries early, to learn how far into the inputs the journal is even if no new entry comes.
            self._answered = max(min([self._folded, *self._histories.progress.values()]) - _ENTRIES_REREAD, 0)
            self._journal.seek(self._answered)
            self._caught_up_at = self._journal.last_kept_end()
            self._generation, self._position = generation, 0
            self._status.shards, self._status.offset, self._status.position = shards, self._answered, 0
            log.info("Took over shards %s from journal offset %d", shards, self._answered)

    async def _hand_over(self, *_: object, **__: object) -> None:
        async with self._busy:
            await self._finish_saving()
            if self._generation is not None:
                self._checkpoint_if_due(0)
                await self._finish_saving()
            self._generation, self._status.shards = None, []

    def _checkpoint_if_due(self, after_s: float) -> None:
        if self._saving and self._saving.done():
            self._saving.result()
            self._saving = None
        is_due = self._answered != self._status.offset and time.monotonic() - self._checkpoint_s >= after_s
        if is_due and not self._saving:
            changes = self._histories.take_changes(self._answered, self._recommender.engine.clock.now_ms)
            self._saving = asyncio.ensure_future(asyncio.to_thread(self._save, changes, self._answered, self._position))
            self._checkpoint_s = time.monotonic()

    def _save(self, changes: Changes, offset: int, position: int) -> None:
        """The commit order: first the lists, then the histories, and last the progress that vouches for both."""
        self._output.flush()
        self._histories.save(changes)
        self._status.offset, self._status.position = offset, position

    async def _finish_saving(self) -> None:
        if self._saving:
            await self._saving
            self._saving = None

    async def _keep_house(self) -> None:
        async with self._busy:
            self._recommender.switch.poll()
            self._status.model_version = self._recommender.switch.version
            self._status.endpoint = self._endpoint if self._takes_queries() else None
            if self._generation is not None:
                is_idle = time.monotonic() - self._handled_s > _CHECKPOINT_WHEN_IDLE_S
                self._checkpoint_if_due(_CHECKPOINT_WHEN_IDLE_S if is_idle else _CHECKPOINT_EVERY_S)
            if time.monotonic() - self._snapshot_s > _SNAPSHOT_EVERY_S:
                self._save_snapshot()

    def _save_snapshot(self) -> None:
        if self._folded != self._snapshot_offset:
            self._snapshot.save((self._recommender.engine, self._folded, self._clock_moved_ms))
        self._snapshot_offset, self._snapshot_s = self._folded, time.monotonic()

    async def _stop(self) -> None:
        await self._hand_over()
        await self._busy.acquire()  # for good: nothing more is handled
        self._host.app.on_partitions_revoked.disconnect(self._hand_over)
        self._save_snapshot()
