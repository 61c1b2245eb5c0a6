"""Whether memory levels off and the rate holds, under a backlog that keeps coming."""

import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import psutil

from benchmarks.bench import Bench
from benchmarks.kafka_load import KafkaLoad
from benchmarks.product import warm_product
from benchmarks.report import Row
from benchmarks.timing import own_memory_mib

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
    bursts = sum(map(len, parts))
    note = f"{bursts * burst:,} pageviews in all, {bursts} times a throughput run; {versions} new model versions"
    yield Row(f"lists a second in part {_PARTS}, against the first", parts[-1], parts[0], "0.95×", note)
    series = {"lists a second": [*map(median, parts)], "worker's processor µs a pageview": worker_us} | {
        f"MiB of {name}": mib for name, mib in memory_mib.items()
    }
    for name, levels in series.items():
        note = f"by part: {', '.join(f'{level:,.0f}' for level in levels)}"
        yield Row(f"{name} at the end, against halfway", levels[-1:], [levels[_PARTS // 2 - 1]], note=note)
