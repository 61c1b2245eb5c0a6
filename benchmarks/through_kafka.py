"""Throughput and latency through Kafka. The systems get the same events, in turns, as a machine's speed drifts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.bench import Bench
from benchmarks.broker import fresh_topics, local_broker
from benchmarks.kafka_load import KafkaLoad, SteadyRun, publish
from benchmarks.product import trainer_beside, trainer_stopped, warm_product
from benchmarks.report import Row
from benchmarks.timing import in_turns
from nextread.local.children import Supervisor, python_argv

_PUBLISHED_SHARE = 20  # it gets this fraction of a burst, or one run would take minutes


def measure(bench: Bench) -> Iterator[Row]:
    sizes, articles = bench.sizes, len(bench.workload.articles)
    turns = partial(in_turns, bench.repeats)
    with warm_product(bench) as product:
        ours = KafkaLoad(product.kafka, bench.workload.after_warm_up())
        with _yardstick(bench, articles) as published:
            rates = turns(_bursts(ours, sizes.burst), _bursts(published, sizes.burst // _PUBLISHED_SHARE))
        yield Row("lists a second, against the published way", *rates, "10×", f"over {articles:,} articles")
        with _yardstick(bench) as textbook:
            own, theirs = turns(_bursts(ours, sizes.burst), _bursts(textbook, sizes.burst))
            yield Row("lists a second, against a textbook Faust agent", own, theirs, note="trainer off")
            with trainer_beside(product) as node:
                undisturbed = trainer_stopped(node)
                for whose, rate in {"the textbook agent's": median(theirs) / 4, "nextread's": median(own) / 4}.items():
                    runs = turns(_steady(bench, ours, rate), undisturbed(_steady(bench, textbook, rate)))
                    yield _latency_row(whose, rate, *runs, median(theirs))
                rates = turns(_bursts(ours, sizes.burst), undisturbed(_bursts(textbook, sizes.burst)))
                yield Row("lists a second with the trainer on, against the textbook agent", *rates, "3×")


def _bursts(load: KafkaLoad, pageviews: int) -> Callable[[], float]:
    return partial(load.burst, pageviews)


def _steady(bench: Bench, load: KafkaLoad, rate: float) -> Callable[[], SteadyRun]:
    def turn() -> SteadyRun:
        load.steady(rate, bench.sizes.untimed_s / 2)
        return load.steady(rate, bench.sizes.run_s)

    return turn


def _latency_row(whose: str, rate: float, ours: list[SteadyRun], theirs: list[SteadyRun], their_top: float) -> Row:
    medians = " and ".join(f"{median(ms for run in runs for ms in run.delays_ms):.1f}" for runs in (ours, theirs))
    lists = [sent for run in ours for sent in run.lists]
    fused = sum(sent["strategy"] == "fused" for sent in lists) / len(lists)
    note = f"{rate:,.0f} a second; p50 {medians} ms; {fused:.0%} of lists fused"
    if rate > their_top:
        note += "; the textbook agent cannot keep this rate"
    if missing := sum(run.missing for run in (*ours, *theirs)):
        note += f"; {missing:,} lists never came"
    p99s = [[run.p99_ms for run in runs] for runs in (ours, theirs)]
    return Row(f"p99 in ms from pageview to list, at a quarter of {whose} top rate", *p99s, "1.3× or less", note)


@contextmanager
def _yardstick(bench: Bench, articles: int = 0) -> Iterator[KafkaLoad]:
    workload, events = bench.workload, bench.workload.after_warm_up()
    # Its log outlives the run, as nothing else would say why no list came.
    with bench.scratch() as folder, local_broker(folder) as servers, Supervisor(bench.work_dir) as supervisor:
        kafka = fresh_topics(servers, "yardstick")
        arguments = msgspec.json.encode(kafka).decode(), workload.warm_until_ms, articles
        project = {"PYTHONPATH": str(Path(__file__).parents[1])}
        supervisor.start("yardstick", python_argv("benchmarks.faust_yardstick", *arguments), project, folder)
        publish(kafka, workload.warm_up)
        yield KafkaLoad(kafka, events)
