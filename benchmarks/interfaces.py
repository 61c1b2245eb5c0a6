"""Every other interface, on a small and a large input. Whatever takes many seconds is timed once."""

import secrets
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle

from msgspec.structs import asdict, replace

from benchmarks import endpoints, remote_scoring
from benchmarks.bench import Bench
from benchmarks.broker import fresh_topics
from benchmarks.kafka_load import publish
from benchmarks.product import Product
from benchmarks.report import Row
from benchmarks.timing import in_own_process, seconds_of
from benchmarks.workload import Input, Present, as_file_options, pageviews_in, take
from messages.errors import UserError
from streams.kafka.offsets import Offsets
from tests.running import eventually

_REPLAYED_TIMES = 10


def measure(bench: Bench) -> Iterator[Row]:
    yield from in_own_process(remote_scoring.rows, bench)
    yield from _offline_commands(bench)
    yield from _running_service(bench)
    yield Row("seconds of `nextread demo --exit`", [seconds_of(bench.command, "demo", "--exit")])


def _running_service(bench: Bench) -> Iterator[Row]:
    with bench.scratch() as folder:
        product, present = Product(bench, folder), Present(bench.workload)
        later = map(present.moved, bench.workload.after_warm_up())
        began_s = time.perf_counter()
        with product:
            product.wait_for_model()
            yield Row("seconds from an empty data folder to a live model", [time.perf_counter() - began_s])
            publish(product.kafka, map(present.moved, bench.workload.warm_up))
            product.settle()
            yield from _light_commands(bench, product)
            yield _reader_export(bench, product)
            yield _recovery(product, later)
            yield from _embedding(bench, product)
            yield from endpoints.measure(bench, product, later)
            yield _reader_export(bench, product)
            yield _recovery(product, later)
            product.stop()
            seconds = seconds_of(product.start) + seconds_of(product.wait_for_model)
            yield Row("seconds from a used data folder to a live model", [seconds], note=_backlog(product))
            yield from _replay(bench, product)  # last, as its topics would slow the broker's restart


def _light_commands(bench: Bench, product: Product) -> Iterator[Row]:
    for arguments in (["--help"], *([name, "--data-dir", product.folder] for name in ("status", "experiments"))):
        if " tensorflow\n" in bench.command(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}):
            raise UserError(f"nextread {arguments[0]} imports TensorFlow")
        seconds = [seconds_of(bench.command, *arguments) for _ in range(bench.repeats)]
        yield Row(f"seconds of `nextread {arguments[0]}`", seconds, note="does not import TensorFlow")


def _reader_export(bench: Bench, product: Product) -> Row:
    arguments = "reader", pageviews_in(bench.workload.warm_up)[0].user_id, "--data-dir", product.folder
    return Row("seconds of `nextread reader`", [seconds_of(bench.command, *arguments)], note=_backlog(product))


def _recovery(product: Product, later: Iterator[Input]) -> Row:
    """Lists may come again after a crash, so it is the lag and not their number that ends it."""
    note, killed = _backlog(product), product.pids()["worker-1"]
    began_s = time.perf_counter()
    product.kill("worker-1")
    publish(product.kafka, take(later, 1))
    eventually(lambda: product.pids()["worker-1"] != killed, "a new worker")
    product.wait_for_model()
    return Row("seconds from a killed worker to no lag, with its model", [time.perf_counter() - began_s], note=note)


def _backlog(product: Product) -> str:
    return f"after {sum(Offsets(product.kafka, product.kafka.topics.pageviews).ends().values()):,} pageviews"


def _embedding(bench: Bench, product: Product) -> Iterator[Row]:
    if not product.models.wanted().dimensions:
        yield Row("seconds until new articles have vectors", [], note="the log has no text")
        return
    patterns = cycle([article for article in bench.workload.articles if article.title])

    def arrive(count: int) -> None:
        marked = ((next(patterns), secrets.token_hex(4)) for _ in range(count))  # or the sentence cache would answer
        publish(product.kafka, [replace(old, article_id=mark, title=f"{mark} {old.title}") for old, mark in marked])
        product.settle()

    yield Row("seconds until the first new text has vectors", [seconds_of(arrive, 1)], note="loads the encoder")
    few, many = bench.sizes.arrivals
    for count, repeats in ((few, bench.repeats), (many, 1)):
        seconds = [seconds_of(arrive, count) for _ in range(repeats)]
        yield Row(f"seconds until a batch of {count} new articles has vectors", seconds, note="as `status` sees it")


def _replay(bench: Bench, product: Product) -> Iterator[Row]:
    kafka = fresh_topics(product.kafka.servers, "replay")
    unread = {f"NEXTREAD_KAFKA__TOPICS__{name.upper()}": topic for name, topic in asdict(kafka.topics).items()}
    small, large = bench.sizes.inputs
    for pageviews in (small, _REPLAYED_TIMES * large):
        with bench.scratch() as folder:
            options = *as_file_options(bench.workload.first(pageviews), folder), "--kafka", kafka.servers
            seconds = seconds_of(partial(bench.command, "replay", *options, env=unread))
        yield Row(f"seconds of `nextread replay`, {pageviews:,} pageviews", [seconds], note="into unread topics")


def _offline_commands(bench: Bench) -> Iterator[Row]:
    for pageviews in bench.sizes.inputs:
        with bench.scratch() as folder:
            files = as_file_options(bench.workload.first(pageviews), folder)
            # `train` always ends with a training run. The backtest gets one midway, and then scores with its model.
            for command, first_run in (["backtest"], pageviews * 2 // 3), (["train", "--model-dir", folder], 10**9):
                schedule = {"NEXTREAD_TRAINING__FIRST_AFTER_PAGEVIEWS": str(first_run)}
                seconds = seconds_of(partial(bench.command, *command, *files, env=schedule))
                note = f"effort {bench.sizes.effort}, with fewer training runs than by default"
                yield Row(f"seconds of `nextread {command[0]}`, {pageviews:,} pageviews", [seconds], note=note)
