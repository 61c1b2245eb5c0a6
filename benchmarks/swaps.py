"""What a change of model version does to the lists of a steady load."""

from collections.abc import Iterator
from itertools import cycle

from benchmarks.bench import Bench
from benchmarks.kafka_load import KafkaLoad
from benchmarks.product import warm_product
from benchmarks.report import Row
from messages.errors import UserError


def measure(bench: Bench) -> Iterator[Row]:
    rate, duration_s = bench.sizes.swap_rate, bench.sizes.swap_s
    calm, swapping = [], []
    with warm_product(bench) as product:
        first = product.models.wanted().version
        product.models.pin(first)
        # Three in turn: the embedder keeps the vectors of two, so each swap has to make its own.
        versions = [product.copy_version(), product.copy_version(), first]
        load = KafkaLoad(product.kafka, bench.workload.after_warm_up())
        load.steady(rate, 1)
        for version, _ in zip(cycle(versions), range(bench.repeats)):
            calm.append(load.steady(rate, duration_s))
            product.models.pin(version)
            swapping.append(load.steady(rate, duration_s))
            product.wait_for_model()
    spanned = sum(len({sent["model_version"] for sent in run.lists}) == 2 for run in swapping)
    note = f"{rate} a second; {spanned} of {len(swapping)} runs held lists of both versions"
    p99s = [[run.p99_ms for run in runs] for runs in (swapping, calm)]
    yield Row("p99 in ms with a model swap, against without", *p99s, note=note)
    lists = [sent for run in calm + swapping for sent in run.lists]
    faults = {
        "lists missing": sum(run.missing for run in calm + swapping),
        "lists that name none of the versions": sum(sent["model_version"] not in versions for sent in lists),
    }
    for name, count in faults.items():
        yield Row(name, [count], target="0", note=f"{len(lists):,} lists came")
    if any(faults.values()):
        raise UserError("A swap has cost lists their model, or lost them")
