"""The whole service with a large archive, every article of it in Milvus, against a small one."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.bench import Bench
from benchmarks.http_client import connect, segment
from benchmarks.kafka_load import KafkaLoad, publish
from benchmarks.old_articles import old_articles
from benchmarks.product import Product, trainer_beside
from benchmarks.report import Row
from benchmarks.timing import own_memory_mib, seconds_of
from messages.errors import UserError
from messages.events import Article, stable_key
from ranking.arrays import Floats
from serving.models.local_scorer import LocalScorer
from serving.vectors.index import SEQUENCE
from serving.vectors.milvus_index import MilvusIndex
from tests.running import eventually

_ARCHIVE_WITHIN_S = 3600
_SEARCHES, _NEIGHBOURS = 40, 32
_STEADY_RATE = 300
_TARGETS = {"ms to find similar articles": "4× or less", "seconds until a new version is live": "5× or less"}


def measure(bench: Bench) -> Iterator[Row]:
    few, many = bench.sizes.articles
    pauses: list[Row] = []
    small, large = (dict(_figures(bench, articles, pauses)) for articles in (few, many))
    for name, samples in large.items():
        yield Row(f"{name}, with {many:,} articles against {few:,}", samples, small[name], _TARGETS.get(name, ""))
    yield from pauses


def _figures(bench: Bench, total: int, pauses: list[Row]) -> Iterator[tuple[str, list[float]]]:
    workload, burst = bench.workload, bench.sizes.burst
    with bench.scratch() as folder:
        archive, sentences = old_articles(workload, total, folder / "cache")
        env = {"XDG_CACHE_HOME": str(folder / "cache")}
        env["NEXTREAD_SERVICE__SNAPSHOT_EVERY_S"] = str(bench.sizes.snapshot_every_s)
        with Product(bench, folder, env=env) as product:
            product.wait_for_model()
            began_s = time.perf_counter()
            publish(product.kafka, [*archive, *workload.warm_up])
            product.settle(timeout_s=_ARCHIVE_WITHIN_S)
            yield "seconds until all have vectors", [time.perf_counter() - began_s]
            yield "share of the true neighbours found", [_share_found(product, archive, sentences)]
            load = KafkaLoad(product.kafka, workload.after_warm_up())
            with trainer_beside(product, env):
                load.burst(burst)
                yield "µs a pageview through Kafka", [1e6 / load.burst(burst) for _ in range(bench.repeats)]
                load.steady(_STEADY_RATE, 3 * bench.sizes.untimed_s)  # the small archive's broker has done little
                product.settle()
                yield "ms to find similar articles", uvloop.run(_ms_to_find_similar(product, archive))
                pauses.append(_snapshot_pause(bench, product, load, total))
                for name in ("worker-1", "embedder", "milvus"):
                    yield f"MiB of {name}", [own_memory_mib(product.pids()[name])]
                yield (
                    "seconds until a new version is live",
                    [seconds_of(_go_live, product) for _ in range(bench.repeats)],
                )
                yield "ms to find similar articles just after", uvloop.run(_ms_to_find_similar(product, archive[1:]))


def _spread_over[Item](items: list[Item]) -> list[Item]:
    return items[:: max(len(items) // _SEARCHES, 1)]


async def _ms_to_find_similar(product: Product, archive: list[Article]) -> list[float]:
    times_ms = []
    async with connect(product.url()) as connection:
        for article in _spread_over(archive):
            asked_s = time.perf_counter()
            answer = await connection.request("GET", f"/v1/articles/{segment(article.article_id)}/similar")
            times_ms.append(1000 * (time.perf_counter() - asked_s))
            if b'"items":[]' in answer:
                raise UserError(f"Nothing is similar to {article.article_id}")
    return times_ms[1:]


def _share_found(product: Product, archive: list[Article], sentences: Floats) -> float:
    """Of those that comparing every vector of the archive gives. The warm-up's articles are passed over."""
    manifest, scorer = product.models.wanted(), LocalScorer(product.models.path)
    scorer.load(manifest.version)

    def embedded(part: Floats) -> Floats:
        texts = {"words": np.zeros((len(part), manifest.text.tokens), np.int64), "sentences": part}
        return scorer.call(manifest.version, "embed", texts)["vectors"][:, SEQUENCE].copy()

    vectors = np.concatenate([*map(embedded, np.array_split(sentences, len(sentences) // 256 + 1))])
    keys, queries = np.array([stable_key(old.article_id) for old in archive]), np.array(_spread_over([*vectors]))
    index, shares = MilvusIndex(product.milvus(), product.kafka.group), []
    for query in queries:
        [hits] = index.search(manifest.version, SEQUENCE, query[None], 0, 0, _NEIGHBOURS)
        if found := set(keys[np.isin(keys, hits)]):
            shares.append(len(found & set(keys[np.argsort(-(vectors @ query))[: len(found)]])) / len(found))
    return float(np.mean(shares))


def _go_live(product: Product) -> None:
    product.models.pin(version := product.copy_version())
    eventually(lambda: product.summary().model_version == version, f"version {version} to be live")


def _snapshot_pause(bench: Bench, product: Product, load: KafkaLoad, total: int) -> Row:
    """A snapshot lasts for as long as the worker has the child that writes it, and a moment before and after."""
    worker, seen_s = product.pids()["worker-1"], []
    children = Path(f"/proc/{worker}/task/{worker}/children")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(load.steady, _STEADY_RATE, bench.sizes.snapshot_every_s * (bench.repeats + 0.3))
        while not running.done():
            time.sleep(0.02)
            seen_s += [time.perf_counter()] if children.read_text() else []
    due_s, delays_ms = np.array(running.result().due_s), np.array(running.result().delays_ms)
    spells = np.split(np.array(seen_s), np.flatnonzero(np.diff(seen_s) > 0.5) + 1) if seen_s else []
    during = [(due_s > spell[0] - 0.3) & (due_s < spell[-1] + 0.1) for spell in spells]
    usual_ms = np.percentile(delays_ms[~np.any([np.zeros(len(due_s), bool), *during], axis=0)], 99)
    name = f"longest wait in ms during a snapshot, against the usual p99, with {total:,} articles"
    longest_ms = [float(delays_ms[mask].max()) for mask in during if mask.any()]
    return Row(name, longest_ms, [float(usual_ms)], "2× or less", f"{_STEADY_RATE} pageviews a second")
