"""Whether memory levels off and the rate holds, under a backlog that keeps coming."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median

import psutil

from benchmarks.bench import Bench
from benchmarks.kafka_load import KafkaLoad
from benchmarks.product import Product, trainer_stopped, warm_product
from benchmarks.report import Row
from benchmarks.timing import in_turns, own_memory_mib

_PARTS = 20


def measure(bench: Bench) -> Iterator[Row]:
    burst, parts, worker_us = bench.sizes.burst, [], []
    memory_mib: defaultdict[str, list[float]] = defaultdict(list)
    with warm_product(bench, trains=True) as product:
        load, pids = KafkaLoad(product.kafka, bench.workload.after_warm_up()), product.pids()
        worker = psutil.Process(pids["worker-1"])
        load.burst(burst // 4)
        began_s = time.monotonic()
        for part in range(1, _PARTS + 1):
            spent_s, rates = sum(worker.cpu_times()[:2]), [load.burst(burst)]
            while time.monotonic() - began_s < bench.sizes.soak_s * part / _PARTS:
                rates.append(load.burst(burst))
            parts.append(rates)
            worker_us.append(1e6 * (sum(worker.cpu_times()[:2]) - spent_s) / (len(rates) * burst))
            for name, pid in pids.items():  # fails if a process has been restarted
                memory_mib[name].append(own_memory_mib(pid))
        versions = product.summary().model_version - bench.models.newest().version
        control = _beside_a_fresh_service(bench, product, load)
    bursts = sum(map(len, parts))
    note = f"{bursts * burst:,} pageviews in all, {bursts} times a throughput run; {versions} new model versions"
    yield Row(f"lists a second in part {_PARTS}, against the first", parts[-1], parts[0], "0.95×", note)
    yield control
    series = {"lists a second": [*map(median, parts)], "worker's processor µs a pageview": worker_us} | {
        f"MiB of {name}": mib for name, mib in memory_mib.items()
    }
    for name, levels in series.items():
        note = f"by part: {', '.join(f'{level:,.0f}' for level in levels)}"
        yield Row(f"{name} at the end, against halfway", levels[-1:], [levels[_PARTS // 2 - 1]], note=note)


def _beside_a_fresh_service(bench: Bench, aged: Product, load: KafkaLoad) -> Row:
    """In turns and without trainers, so that a drift in the machine's speed cannot pass for one in the service's."""
    with trainer_stopped(aged), warm_product(bench) as fresh:
        loads = load, KafkaLoad(fresh.kafka, bench.workload.after_warm_up())
        rates = in_turns(2 * bench.repeats, *(partial(each.burst, bench.sizes.burst) for each in loads))
    return Row("lists a second after that, against a fresh service", *rates, "0.95×")
