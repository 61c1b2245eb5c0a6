"""Throughput and latency through Kafka. One system runs at a time, each on the same events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.bench import Bench
from benchmarks.broker import fresh_topics, local_broker
from benchmarks.kafka_load import KafkaLoad, SteadyRun, publish
from benchmarks.product import trainer_beside, warm_product
from benchmarks.report import Row
from benchmarks.workload import take
from nextread.local.children import Supervisor, python_argv

_PUBLISHED_SHARE = 20  # it gets this fraction of a burst, or one run would take minutes
_UNTIMED_SHARE = 4


def measure(bench: Bench) -> Iterator[Row]:
    burst, articles = bench.sizes.burst, len(bench.workload.articles)
    with _yardstick(bench, articles) as load:
        published = _rates(bench, load, burst // _PUBLISHED_SHARE)
    with _yardstick(bench) as load:
        textbook = _rates(bench, load, burst)
    with warm_product(bench) as product:
        load = KafkaLoad(product.kafka, bench.workload.after_warm_up())
        ours = _rates(bench, load, burst)
        yield Row("lists a second, against a textbook Faust agent", ours, textbook, note="trainer off")
        yield Row("the same, against the published way", ours, published, "10×", f"over {articles:,} articles")
        paces = {"the textbook agent's": median(textbook) / 4, "nextread's": median(ours) / 4}
        with trainer_beside(product):
            our_runs = _steady_runs(bench, load, paces.values())
            training = _rates(bench, load, burst)
        yield Row("lists a second with the trainer on, against the textbook agent", training, textbook, "3×")
    with _yardstick(bench, skipped=bench.repeats * burst) as load:
        load.burst(burst // _UNTIMED_SHARE)
        their_runs = _steady_runs(bench, load, paces.values())
    for (whose, rate), own, theirs in zip(paces.items(), our_runs, their_runs, strict=True):
        yield _latency_row(whose, rate, own, theirs, median(textbook))


def _rates(bench: Bench, load: KafkaLoad, burst: int) -> list[float]:
    load.burst(burst // _UNTIMED_SHARE)
    return [load.burst(burst) for _ in range(bench.repeats)]


def _steady_runs(bench: Bench, load: KafkaLoad, rates: Iterable[float]) -> list[list[SteadyRun]]:
    load.steady(min(rates), bench.sizes.untimed_s)
    return [[load.steady(rate, bench.sizes.run_s) for _ in range(bench.repeats)] for rate in rates]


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
def _yardstick(bench: Bench, articles: int = 0, skipped: int = 0) -> Iterator[KafkaLoad]:
    workload, events = bench.workload, bench.workload.after_warm_up()
    if skipped:
        take(events, skipped)
    # Its log outlives the run, as nothing else would say why no list came.
    with bench.scratch() as folder, local_broker(folder) as servers, Supervisor(bench.work_dir) as supervisor:
        kafka = fresh_topics(servers, "yardstick")
        arguments = msgspec.json.encode(kafka).decode(), workload.warm_until_ms, articles
        project = {"PYTHONPATH": str(Path(__file__).parents[1])}
        supervisor.start("yardstick", python_argv("benchmarks.faust_yardstick", *arguments), project, folder)
        publish(kafka, workload.warm_up)
        yield KafkaLoad(kafka, events)
