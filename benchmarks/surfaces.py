"""The order of a page beside a plain list, and a newsletter beside the rate through Kafka and live lists."""

import dataclasses
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from random import Random
from statistics import median

import msgspec
import psutil
import uvloop
from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.http_client import Connection, exchanges_a_second, segment
from benchmarks.kafka_load import KafkaLoad, publish
from benchmarks.product import Product, warm_product
from benchmarks.report import Row
from benchmarks.workload import Present, articles_in, pageviews_in
from messages.errors import UserError
from tests.running import NEXTREAD

_PAGE_LENGTHS = 50, 500


def measure(bench: Bench) -> Iterator[Row]:
    bench = dataclasses.replace(bench, shows_pages=True)
    if not bench.models.wanted().showings:
        raise UserError("The warm-up is too short to train a page ranker")
    present = Present(bench.workload)
    with warm_product(bench, present=present) as product:
        yield from _ranking(bench, product)
        load = KafkaLoad(product.kafka, map(present.moved, bench.workload.after_warm_up()))
        load.burst(bench.sizes.burst // 4)
        kafka_rates = [load.burst(bench.sizes.burst) for _ in range(bench.repeats)]
        yield from _newsletters(bench, product, load, kafka_rates)


def _ranking(bench: Bench, product: Product) -> Iterator[Row]:
    readers = cycle([segment(view.user_id) for view in pageviews_in(bench.workload.warm_up)[-2000:]])
    ids, chance = [article.article_id for article in articles_in(bench.workload.warm_up)], Random(0)

    async def plain(connection: Connection) -> None:
        await connection.request("GET", f"/v1/users/{next(readers)}/recommendations")

    for length in _PAGE_LENGTHS:
        recent = ids[-2 * length :]
        pages = cycle(
            [msgspec.json.encode({"article_ids": chance.sample(recent, min(length, len(recent)))}) for _ in range(50)]
        )

        async def rank(connection: Connection, pages: Iterator[bytes] = pages) -> None:
            await connection.request("POST", f"/v1/users/{next(readers)}/rank", next(pages))

        for connections in (1, 64):
            runs = [
                [
                    1000 / uvloop.run(exchanges_a_second(product.url(), ask, connections, bench.sizes.run_s))
                    for ask in (rank, plain)
                ]
                for _ in range(1 + bench.repeats)
            ]
            target = "2× or less" if length == _PAGE_LENGTHS[0] else ""
            ours, plain_ms = zip(*runs[1:], strict=True)
            yield Row(
                f"ms to rank {length} articles, against a plain list", ours, plain_ms, target, f"{connections} at once"
            )


def _newsletters(bench: Bench, product: Product, load: KafkaLoad, kafka_rates: list[float]) -> Iterator[Row]:
    with bench.scratch() as folder:
        capped = "b.csv", "--max-share=0.2", "--earlier", folder / "a.parquet"
        kinds = {"Parquet": ("a.parquet",), "CSV with a cap and earlier mails": capped}
        for mails in bench.sizes.mails:
            ids = _readers_with_histories(bench, product, mails)
            (readers := folder / f"{mails}.txt").write_text("\n".join(ids))
            for kind, (out, *options) in kinds.items():
                runs = [
                    _export(product, "--readers", readers, "--out", folder / out, *options)
                    for _ in range(bench.repeats)
                ]
                note = f"{max(mib for _, mib in runs):.0f} MiB; {kind}"
                rates = [mails / seconds for seconds, _ in runs]
                yield Row(
                    f"mails a second for {mails:,} readers, against lists through Kafka",
                    rates,
                    kafka_rates,
                    "0.5×",
                    note,
                )
        rate, run_s = median(kafka_rates) / 10, bench.sizes.run_s
        load.steady(rate, run_s / 4)
        alone = [load.steady(rate, run_s).p99_ms for _ in range(bench.repeats)]
        with _exporting(product, "--readers", readers, "--out", folder / "c.jsonl") as process:
            while not (folder / "c.jsonl.partial").exists() or not (folder / "c.jsonl.partial").stat().st_size:
                time.sleep(0.05)
            beside = [load.steady(rate, run_s).p99_ms for _ in range(bench.repeats)]
            note = f"{rate:,.0f} a second" + ("" if process.poll() is None else "; the export had ended")
        yield Row("p99 in ms from pageview to list during an export, against none", beside, alone, note=note)


def _readers_with_histories(bench: Bench, product: Product, total: int) -> list[str]:
    """Each has three of the warm-up's latest reads."""
    views, ids = cycle(pageviews_in(bench.workload.warm_up)[-2000:]), [f"mail {total} {n}" for n in range(total)]
    now_ms = time.time_ns() // 1_000_000
    publish(
        product.kafka,
        (replace(next(views), user_id=name, timestamp_ms=now_ms - back) for name in ids for back in range(3)),
    )
    product.settle()
    return ids


@contextmanager
def _exporting(product: Product, *options: object) -> Iterator[psutil.Popen]:
    command = [*NEXTREAD, "newsletter", "--data-dir", product.folder, *options]
    with psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL) as process:
        yield process
    if process.returncode:
        raise UserError("nextread newsletter has failed")


def _export(product: Product, *options: object) -> tuple[float, float]:
    """The seconds of the whole command, and its most memory in MiB."""
    began_s, most = time.perf_counter(), 0
    with _exporting(product, *options) as process:
        while process.poll() is None:
            most = max(most, process.memory_info().rss)
            time.sleep(0.05)
    return time.perf_counter() - began_s, most / 2**20
