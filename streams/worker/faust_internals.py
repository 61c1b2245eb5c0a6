"""Everything that reaches into Faust's private parts. pyproject.toml pins the version that this was checked against."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

import faust
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import KafkaError, RequestTimedOutError
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.group import HeartbeatRequest
from faust.types import TP
from rocksdict import BottommostLevelCompaction, CompactOptions, WriteBatch

_HEARTBEAT_TIMEOUT_S = 2.0
_METADATA_TRIES, _METADATA_TIMEOUT_S = 4, 1.0
_send, _metadata_update = AIOKafkaClient.send, AIOKafkaClient._metadata_update


def pulling_channel(app: faust.App, pull: Callable[[], Awaitable[object]]) -> faust.Channel[Any]:
    """A channel that fetches when its agent is ready for more. Faust empties a channel's queue on a rebalance."""

    class Pulling(faust.Channel[Any]):
        async def __anext__(self) -> Any:
            return await pull()

    return Pulling(app)


def settled_generation(app: faust.App) -> int | None:
    """The consumer group's generation, or None from the start of a rebalance until the tables have recovered."""
    return None if app.rebalancing or not app.tables.actives_ready else app.consumer_generation_id


async def rejoin(app: faust.App) -> None:
    """Makes Faust ask the group for its partitions again, and recover them."""
    thread = cast(Any, app.consumer)._thread
    await thread.call_thread(thread._consumer._coordinator.request_rejoin)


async def raise_group_error(app: faust.App) -> None:
    """aiokafka stops coordinating until a fetch has picked its error up, and Faust fetches only while it recovers."""
    thread = cast(Any, app.consumer)._thread
    coordinator = thread._consumer and thread._consumer._coordinator
    if getattr(coordinator, "_pending_exception", None):
        try:
            await thread.call_thread(coordinator.check_errors)
        except KafkaError as error:
            if not error.retriable:
                raise


def note_polled(app: faust.App) -> None:
    """aiokafka leaves the group for good 1,000 s after its last fetch, and Faust fetches only while it recovers."""
    if consumer := cast(Any, app.consumer)._thread._consumer:
        consumer._subscription._last_fetch_ended = time.monotonic()


def hurry_heartbeats() -> None:
    """One timeout serves all requests, and must outlast a session. A hung coordinator would so expire every member."""

    async def send(client: Any, node_id: Any, request: Any, **options: Any) -> Any:
        is_urgent = isinstance(request, HeartbeatRequest | FindCoordinatorRequest)
        try:
            async with asyncio.timeout(_HEARTBEAT_TIMEOUT_S if is_urgent else None):
                return await _send(client, node_id, request, **options)
        except TimeoutError as error:
            raise RequestTimedOutError from error

    async def metadata_update(*arguments: Any) -> Any:
        """The search for the next coordinator waits for it. Each try asks a random broker; the last is patient."""
        for _ in range(_METADATA_TRIES):
            with suppress(TimeoutError):
                return await asyncio.wait_for(_metadata_update(*arguments), _METADATA_TIMEOUT_S)
        return await _metadata_update(*arguments)

    AIOKafkaClient.send, AIOKafkaClient._metadata_update = send, metadata_update


def assign_only(app: faust.App, partitions: int) -> None:
    """Partitions that were added later hold no shard. If they counted, one worker could get them all and be idle."""
    assignor = cast(Any, app.assignor)
    groups_of = assignor._get_copartitioned_groups
    assignor._get_copartitioned_groups = lambda *known: {min(n, partitions): g for n, g in groups_of(*known).items()}


def active_partitions(app: faust.App, topic: str) -> list[int]:
    return sorted(at.partition for at in app.assignor.assigned_actives() if at.topic == topic)


class TablePartition:
    """One partition of a RocksDB table, for whole batches.

    Faust's own writes need a current event, cost a future each, and only log a changelog write that fails.
    """

    def __init__(self, table: Any, number: int) -> None:
        self._store = table.data
        self._number = number
        self._changelog = TP(table.changelog_topic_name, number)

    def get(self, key: bytes) -> bytes | None:
        return cast(bytes | None, self._store._db_for_partition(self._number).get(key))

    def scan(self, first_key: bytes) -> Iterator[tuple[bytes, bytes]]:
        yield from self._store._db_for_partition(self._number).items(from_key=first_key)

    def delete(self, key: bytes) -> None:
        self._store._db_for_partition(self._number).delete(key)

    def compact(self) -> None:
        options = CompactOptions()
        options.set_bottommost_level_compaction(BottommostLevelCompaction.force())  # or the tombstones' keys stay
        self._store._db_for_partition(self._number).compact_range(None, None, options)

    def remove(self) -> None:
        """Only of a partition that is not assigned."""
        if (database := self._store._dbs.pop(self._number, None)) is not None:
            database.close()
        shutil.rmtree(self._store.partition_path(self._number), ignore_errors=True)

    def write(self, values: Mapping[bytes, bytes | None], changelog_end: int) -> None:
        """For values that the changelog already holds, before `changelog_end`. Recovery then starts from there."""
        batch = WriteBatch(raw_mode=True)
        for key, value in values.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        batch.put(self._store.offset_key, str(changelog_end - 1).encode())
        self._store._db_for_partition(self._number).write(batch)
