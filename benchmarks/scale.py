"""How a worker's time and memory grow with the articles stored and the readers known. Each size has its own process."""

import asyncio
import gc
import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.broker import fresh_topics, local_broker
from benchmarks.report import Row
from benchmarks.timing import in_own_process, own_memory_mib
from benchmarks.worker_parts import WorkerParts, go_live, recommender_for
from benchmarks.workload import Input, pageviews_in, take
from messages.events import Pageview, stable_key
from nextread.runtime import import_tensorflow
from ranking.state.histories import Reader
from ranking.state.stored_histories import to_stored
from streams.worker.faust_internals import TablePartition
from streams.worker.history_table import _CACHED_READERS, _READER_PREFIX
from tests.running import eventually

_STORED_READS = 5
_WRITTEN_AT_ONCE = 20_000


class _Cost(NamedTuple):
    microseconds: list[float]
    growth_mib: float


def measure(bench: Bench) -> Iterator[Row]:
    (few_articles, many_articles), (few, some, many) = bench.sizes.articles, bench.sizes.readers
    bench.models.newest()  # trains here, and not in each process
    with bench.scratch() as folder, local_broker(folder) as servers:

        def cost(articles: int = 0, readers: int = 0) -> _Cost:
            return in_own_process(_cost, bench, servers, articles, readers)

        small, large = cost(articles=few_articles), cost(articles=many_articles)
        title = f"µs a pageview with {many_articles:,} articles stored, against {few_articles:,}"
        note = "engine, model, history table and changelog; no journal, no Milvus, lists encoded but not sent"
        yield Row(title, large.microseconds, small.microseconds, "1.5× or less", note)
        small, medium, large = cost(readers=few), cost(readers=some), cost(readers=many)
    title = f"µs a pageview with {many:,} readers known, against {few:,}"
    yield Row(title, large.microseconds, small.microseconds, "1.5× or less", "the same parts; readers drawn uniformly")
    for low, high, mib in ((some, many, large.growth_mib - medium.growth_mib), (0, some, medium.growth_mib)):
        title = f"worker MiB for each million readers, from {low:,} to {high:,}"
        yield Row(title, [mib * 1e6 / (high - low)], target="400 or less")


def _cost(bench: Bench, servers: str, articles: int, readers: int) -> _Cost:
    import_tensorflow()
    return asyncio.run(_fill_and_time(bench, servers, articles, readers))


async def _fill_and_time(bench: Bench, servers: str, articles: int, readers: int) -> _Cost:
    warm_up, later = bench.workload.warm_up, bench.workload.after_warm_up()
    runs = [take(later, bench.sizes.burst // 2) for _ in range(1 + bench.repeats)]
    if readers:
        chooser = random.Random(0)
        runs = [[_by_known_reader(event, chooser.randrange(readers)) for event in run] for run in runs]
    recommender = recommender_for(bench, [*warm_up, *(event for run in runs for event in run)])
    with bench.scratch() as folder:
        worker = WorkerParts(recommender, fresh_topics(servers, f"scale-{articles}-{readers}"), folder)
        worker.handle(bench.workload.archive(articles))
        worker.handle(warm_up[: len(warm_up) // 2])
        go_live(recommender, bench.models.newest().version)
        worker.handle(warm_up[len(warm_up) // 2 :])
        gc.freeze()  # as the worker does
        process = psutil.Process()
        before = own_memory_mib()
        _store_readers(worker, pageviews_in(warm_up), readers)
        eventually(lambda: process.cpu_percent(0.3) < 20, "RocksDB to finish compacting")
        _, *microseconds = [worker.microseconds_a_pageview(run) for run in runs]
        return _Cost(microseconds, own_memory_mib() - before)


def _reader_id(number: int) -> str:
    return f"{stable_key(str(number)):016x}"  # in no order, or RocksDB would have nothing to merge


def _by_known_reader(event: Input, number: int) -> Input:
    return replace(event, user_id=_reader_id(number)) if isinstance(event, Pageview) else event


def _store_readers(worker: WorkerParts, views: list[Pageview], count: int) -> None:
    """Straight into RocksDB, as a recovery from the changelog would. Then it fills the cache in front."""
    catalogue, histories = worker.recommender.engine.catalogue, worker.histories
    patterns = [Reader() for _ in range(min(len(views) // _STORED_READS, 1000))]
    for number, view in enumerate(views[-len(patterns) * _STORED_READS :]):
        patterns[number % len(patterns)].add(view, catalogue.rows[view.article_id])
    stored = [to_stored(reader, catalogue) for reader in patterns]
    for start in range(0, count, _WRITTEN_AT_ONCE):
        shards: defaultdict[int, dict[bytes, bytes]] = defaultdict(dict)
        for number in range(start, min(start + _WRITTEN_AT_ONCE, count)):
            user_id = _reader_id(number)
            shards[histories.shard_of(user_id)][_READER_PREFIX + user_id.encode()] = stored[number % len(stored)]
        for shard, values in shards.items():
            TablePartition(worker.table, shard).write(values, 1)
    for number in range(min(count, _CACHED_READERS)):
        histories.find(_reader_id(number))
    histories.take_changes(0, 0, 0)
