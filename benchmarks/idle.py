"""What the local stack costs while no one reads anything."""

import time
from collections.abc import Iterator

import numpy as np
import psutil

from benchmarks.bench import Bench
from benchmarks.product import Product, warm_product
from benchmarks.report import Row
from benchmarks.workload import Present


def measure(bench: Bench) -> Iterator[Row]:
    with bench.scratch() as folder, Product(bench, folder, trains=True) as product:
        product.wait_for_model()
        yield from _rows(bench, product, "with a live model")
    with warm_product(bench, trains=True, present=Present(bench.workload)) as product:
        yield from _rows(bench, product, "after the warm-up and its training runs")


def _rows(bench: Bench, product: Product, state: str) -> Iterator[Row]:
    product.stop_watching()
    time.sleep(bench.sizes.idle_s)
    parent, span_s = psutil.Process(product.process.pid), bench.sizes.idle_s / 6
    processes, names = [parent, *parent.children(recursive=True)], {pid: name for name, pid in product.pids().items()}
    spent_s = []
    for repeat in range(bench.repeats + 1):
        time.sleep(span_s * bool(repeat))
        spent_s.append([sum(process.cpu_times()[:2]) for process in processes])

    def by_name(values: list[float]) -> str:
        return ", ".join(f"{names[p.pid]} {x:.3g}" for p, x in zip(processes, values, strict=True) if p.pid in names)

    shares = 100 * np.diff(spent_s, axis=0) / span_s
    yield Row(f"% of a core, {state}", shares.sum(axis=1).tolist(), target="8", note=by_name(shares.mean(axis=0)))
    mib = [process.memory_full_info().pss / 2**20 for process in processes]
    yield Row(f"GiB, {state}", [sum(mib) / 1024], target="1.4", note=f"MiB: {by_name(mib)}")
