"""The whole service with a large archive, every article of it in Milvus, against a small one."""

import time
from collections.abc import Iterator

import uvloop

from benchmarks.bench import Bench
from benchmarks.http_client import connect, segment
from benchmarks.kafka_load import KafkaLoad, publish
from benchmarks.product import Product
from benchmarks.report import Row
from benchmarks.timing import own_memory_mib
from benchmarks.workload import articles_in

_ARCHIVE_WITHIN_S = 3600


def measure(bench: Bench) -> Iterator[Row]:
    few, many = bench.sizes.articles
    small, large = (dict(_figures(bench, articles)) for articles in (few, many))
    for name, samples in large.items():
        yield Row(f"{name}, with {many:,} articles against {few:,}", samples, small[name], note="trainer off")


def _figures(bench: Bench, articles: int) -> Iterator[tuple[str, list[float]]]:
    workload, burst = bench.workload, bench.sizes.burst
    with bench.scratch() as folder, Product(bench, folder) as product:
        product.wait_for_model()
        began_s = time.perf_counter()
        publish(product.kafka, [*workload.archive(articles), *workload.warm_up])
        product.settle(timeout_s=_ARCHIVE_WITHIN_S)
        yield "seconds until all have vectors", [time.perf_counter() - began_s]
        load = KafkaLoad(product.kafka, workload.after_warm_up())
        load.burst(burst)
        yield "µs a pageview through Kafka", [1e6 / load.burst(burst) for _ in range(bench.repeats)]
        product.settle()

        async def ms_to_find_similar(article_id: str) -> float:
            async with connect(product.url()) as connection:
                asked_s = time.perf_counter()
                await connection.request("GET", f"/v1/articles/{segment(article_id)}/similar")
                return 1000 * (time.perf_counter() - asked_s)

        asked = [article.article_id for article in articles_in(workload.warm_up)[-1 - bench.repeats :]]
        yield "ms to find similar articles", [uvloop.run(ms_to_find_similar(article_id)) for article_id in asked][1:]
        for name in ("worker-1", "embedder", "milvus"):
            yield f"MiB of {name}", [own_memory_mib(product.pids()[name])]
