"""The recommend agent: it folds the journal into the live signals, and answers the readers of its own shards."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import compress, groupby
from pathlib import Path
from threading import Event as Flag
from threading import Thread
from typing import Any, NamedTuple

import msgspec

from messages.events import Event, Handover
from messages.queries import ActiveReadersQuery, Answer, ListQuery, Query
from messages.recommendations import Recommendation, Strategy, encode
from messages.topics import HANDOVER_HEADER
from ranking.engine import Moment
from ranking.features.custom import CustomKind
from serving.answers import Answers
from serving.composer import Policy
from serving.disk import disk_problem
from serving.empty_lists import EmptyLists
from serving.models.switch import Services
from serving.recommender import Recommender
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.journal import Entry
from streams.status.heartbeat import Heartbeat
from streams.status.roles import WorkerStatus
from streams.worker import faust_internals
from streams.worker.availability import Availability
from streams.worker.faust_app import AgentHost, make_app
from streams.worker.history_table import Changes, HistoryTable, ShardsContested
from streams.worker.offsets import ShardCheckpoint
from streams.worker.queries import serve_queries
from streams.worker.signals import Signals

log = logging.getLogger(__name__)

_QUERIES_FIRST_S = 0.1  # while pages wait for answers, the journal is taken in fewer and larger batches
_LISTS_SENT_TOGETHER = 1000  # when there is a backlog, as the broker's work goes by the number of requests
_BUSY_FOR_S = 0.15  # after a pageview or a read; longer than the gaps between batches
_CHECKPOINT_EVERY_S = 1.0
_CHECKPOINT_WHEN_IDLE_S = 0.1
_TIDIED_AFTER_S = 300.0
_MOST_KEYS_REPORTED = 1000


class WorkerOptions(NamedTuple):
    strategy: Strategy
    lists_from_ms: int  # earlier pageviews get no list
    query_host: str
    policy: Policy
    custom_features: Sequence[CustomKind]
    snapshot_every_s: float


class Worker:
    def __init__(self, kafka: KafkaSettings, services: Services, options: WorkerOptions, folder: Path) -> None:
        self._kafka = kafka
        self._options = options
        self._folder = folder
        self._signals = Signals(kafka, folder, options.custom_features)
        engine, self._journal, self._offsets = self._signals.engine, self._signals.journal, self._signals.offsets
        self._recommender = Recommender(engine, services, options.strategy)
        self._recommender.policy = options.policy
        self._recommender.warm_up()
        self._output = Producer(kafka, linger_ms=2)
        self._host = AgentHost(make_app(kafka, "workers", folder))
        self._histories = HistoryTable(self._host.app, kafka, engine.catalogue)
        self._answers = Answers(self._recommender, self._histories.peek)
        self._empty_lists = EmptyLists(engine.catalogue)
        self._availability = Availability(time.monotonic())
        self._generation: int | None = None  # of the group, when this worker took over its shards
        self._is_contested = False  # then nothing is handled until the group has said whose the shards are
        self._busy = asyncio.Lock()
        self._saving: asyncio.Future[None] | None = None
        self._checkpoint_s = self._snapshot_s = self._handled_s = self._taken_over_s = time.monotonic()
        self._pulled_s = self._queried_s = 0.0
        self._status = WorkerStatus(shard_count=self._histories.shard_count)

    async def run(self, name: str, stop: Flag) -> None:
        self._host.agent(faust_internals.pulling_channel(self._host.app, self._pull), "recommend", self._recommend)
        self._host.app.on_partitions_revoked.connect(self._hand_over)
        server, self._status.endpoint = await serve_queries(self._options.query_host, self._answer_queries)
        with closing(server), Heartbeat(self._kafka, name, lambda: self._status) as heartbeat:
            self._signals.catch_up(self._recommender, stop, self._answers.note_applied)
            reporting = asyncio.create_task(self._report(heartbeat))
            await self._host.run(stop, self._keep_house, self._stop)
            reporting.cancel()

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
            await self._answer([event for entry in run for event in entry.events], self._offsets.is_folded(run[0]))
        self._offsets.note_answered(entries)
        self._handled_s = time.monotonic()
        self._status.busy_s += self._handled_s - started_s
        await self._checkpoint_if_due(_CHECKPOINT_EVERY_S)

    async def _answer(self, events: list[Event], already_folded: bool) -> None:
        """The path of a pageview: history, candidates and scores; its list; and out."""
        score = self._recommender.rescore if already_folded else self._recommender.score
        unsent: list[Recommendation] = []
        for batch in self._recommender.batches(events):
            scored = score(batch, self._histories.find, Moment(self._options.lists_from_ms, _present_ms()))
            messages = self._recommender.lists(scored)
            unsent += messages
            if len(unsent) >= _LISTS_SENT_TOGETHER:
                self._send(unsent)
            self._pass_on(scored.candidates.handovers)
            self._answers.note_applied(batch)
            self._empty_lists.note(messages, scored.candidates.requests)
            await asyncio.sleep(0)
        self._send(unsent)

    def _send(self, unsent: list[Recommendation]) -> None:
        topic = self._kafka.topics.recommendations
        for message in unsent:
            self._output.send(topic, encode(message), message.user_id)
        self._status.lists += len(unsent)
        unsent.clear()

    def _pass_on(self, handovers: list[Handover]) -> None:
        for handover in handovers:
            value, headers = msgspec.msgpack.encode(handover), {HANDOVER_HEADER: b""}
            self._output.send(self._kafka.topics.merges, value, handover.user_id, headers=headers)

    async def _answer_queries(self, queries: Sequence[Query]) -> list[Answer | None]:
        """Runs between two batches."""
        if all(map(_is_of_an_export, queries)):
            return await self._answer_export(queries)
        self._queried_s = time.monotonic()
        answers = self._answers_to(queries)
        self._status.busy_s += time.monotonic() - self._queried_s
        return answers

    async def _answer_export(self, queries: Sequence[Query]) -> list[Answer | None]:
        """It waits for the pageviews that are being handled, and then leaves live readers as much time as it took."""
        async with self._busy:
            began_s = time.monotonic()
            answers = self._answers_to(queries)
        if began_s - max(self._handled_s, self._queried_s) < _BUSY_FOR_S:
            await asyncio.sleep(time.monotonic() - began_s)
        return answers

    def _answers_to(self, queries: Sequence[Query]) -> list[Answer | None]:
        shards = self._availability.shards(time.monotonic())
        asked = [self._histories.shard_of(query.user_id) if query.user_id else query.shard for query in queries]
        is_ours = [bool(shards) if shard is None else shard in shards for shard in asked]
        own = iter(self._answers.answer(list(compress(queries, is_ours)), _present_ms()))
        answers = [next(own) if ours else None for ours in is_ours]
        for i, query in enumerate(queries):
            if type(query) is ActiveReadersQuery and query.shard is not None and is_ours[i]:
                answers[i] = Answer(encode(self._histories.active_readers(query.shard, query)))
        return answers

    def _stage(self, entry: Entry) -> tuple[bool, int]:
        """Entries of one stage can be handled together. A shard that was taken over may be behind the signals."""
        shards = self._histories.progress.values()
        return self._offsets.is_folded(entry), sum(progress.offset <= entry.offset for progress in shards)

    async def _pull(self) -> tuple[int, list[Entry]]:
        while True:
            generation = faust_internals.settled_generation(self._host.app)
            if generation is None or self._is_contested:
                await asyncio.sleep(0.05)
                continue
            if generation != self._generation:
                await self._take_over(generation)
            if self._availability.catch_up_to is None:
                self._availability.catch_up_to = await asyncio.to_thread(self._journal.end)
            if time.monotonic() - self._queried_s < _QUERIES_FIRST_S:
                await asyncio.sleep(self._pulled_s + _QUERIES_FIRST_S - time.monotonic())
            if entries := self._journal.read(0) or await asyncio.to_thread(self._journal.read, 0.25):
                self._pulled_s = time.monotonic()
                return generation, entries

    async def _take_over(self, generation: int) -> None:
        async with self._busy:
            await self._finish_saving()
            partitions = faust_internals.active_partitions(self._host.app, self._histories.topic)
            survey = await asyncio.to_thread(self._histories.survey, partitions, self._journal)
            self._histories.take_over(survey)
            self._availability.end_rebalance(set() if self._offsets.has_unsaved else survey.undisturbed)
            self._offsets.take_over(progress.offset for progress in survey.progress.values())
            self._journal.seek(self._offsets.answered)
            self._generation, self._taken_over_s = generation, time.monotonic()
            self._report_saved()
            self._status.shards, self._status.generation = list(survey.progress), generation
            log.info("Took over shards %s from journal offset %d", self._status.shards, self._offsets.answered)
            self._begin_saving()  # which stops a worker that does not yet know that it has lost them

    async def _hand_over(self, *_: object, **__: object) -> None:
        async with self._busy:
            await self._finish_saving()
            await self._checkpoint_if_due(0)
            await self._finish_saving()
            self._let_go()
            self._is_contested = False

    def _let_go(self) -> None:
        self._generation, self._status.shards = None, []
        self._availability.begin_rebalance(time.monotonic())

    async def _checkpoint_if_due(self, after_s: float) -> None:
        if self._saving and self._saving.done():
            await self._finish_saving()
        is_due = self._offsets.has_unsaved and time.monotonic() - self._checkpoint_s >= after_s
        if is_due and not self._saving and self._generation is not None:
            self._begin_saving()

    def _begin_saving(self) -> None:
        checkpoint = self._offsets.checkpoint()
        changes = self._histories.take_changes(*checkpoint, self._recommender.engine.clock.now_ms)
        self._saving = asyncio.ensure_future(asyncio.to_thread(self._save, changes, checkpoint))
        self._checkpoint_s = time.monotonic()

    def _save(self, changes: Changes, checkpoint: ShardCheckpoint) -> None:
        """The commit order: lists and handovers, then the histories, and last the progress that vouches for all."""
        while disk_problem(self._folder):  # RocksDB takes no more writes once one has failed
            time.sleep(0.5)
        self._output.flush()
        self._histories.save(changes)
        self._offsets.note_saved(checkpoint)
        self._report_saved()

    def _report_saved(self) -> None:
        self._status.offset, self._status.position = self._offsets.saved, self._histories.position

    async def _finish_saving(self) -> None:
        try:
            if self._saving:
                await self._saving
        except ShardsContested as shards:
            log.warning("Another worker has written to the shards %s; asking the group whose they are", shards)
            self._let_go()
            self._is_contested = True
            if faust_internals.settled_generation(self._host.app) is not None:
                await faust_internals.rejoin(self._host.app)
        self._saving = None

    async def _report(self, heartbeat: Heartbeat) -> None:
        """It goes on while a rebalance or Kafka holds up the rest."""
        while True:
            status, switch = self._status, self._recommender.switch
            self._availability.note_answered(self._offsets.answered, set(self._histories.progress))
            status.answering = sorted(self._availability.shards(time.monotonic()))
            status.model_version, status.empty_lists = switch.version, self._empty_lists.count
            status.lacking_vectors = switch.model.lookups.wanted_keys(_MOST_KEYS_REPORTED) if switch.model else []
            problems = self._empty_lists.problem, switch.problem, self._signals.snapshot.problem
            status.problems = [*filter(None, problems), *self._signals.engine.problems]
            if not self._saving or time.monotonic() - self._checkpoint_s < _CHECKPOINT_EVERY_S:
                heartbeat.note_progress()
            await asyncio.sleep(0.2)

    async def _keep_house(self) -> None:
        async with self._busy:
            self._recommender.switch.poll()
            is_idle = time.monotonic() - self._handled_s > _CHECKPOINT_WHEN_IDLE_S
            await self._checkpoint_if_due(_CHECKPOINT_WHEN_IDLE_S if is_idle else _CHECKPOINT_EVERY_S)
            is_saving = self._signals.snapshot.poll()
            if not is_saving and time.monotonic() - self._snapshot_s > self._options.snapshot_every_s:
                self._signals.begin_saving()
                self._snapshot_s = time.monotonic()
                self._tidy_histories()

    def _tidy_histories(self) -> None:
        """Not soon after a rebalance, since shards often come straight back."""
        is_settled = faust_internals.settled_generation(self._host.app) is not None and self._generation is not None
        if is_settled and time.monotonic() - self._taken_over_s > _TIDIED_AFTER_S and not disk_problem(self._folder):
            self._histories.drop_other_shards()
            Thread(target=self._histories.compact_if_due, daemon=True).start()

    async def _stop(self) -> None:
        await self._hand_over()
        self._availability.end_rebalance(undisturbed=set())
        await self._busy.acquire()  # for good: nothing more is handled
        self._host.app.on_partitions_revoked.disconnect(self._hand_over)
        self._signals.save()


def _is_of_an_export(query: Query) -> bool:
    return type(query) is ActiveReadersQuery or (type(query) is ListQuery and query.purpose == "day")


def _present_ms() -> int:
    return time.time_ns() // 1_000_000
