"""What each option adds to `nextread.backtest`, on a generated newsroom with front pages and one training run."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow.parquet as pq

import nextread
from benchmarks.bench import Bench
from benchmarks.report import Row
from benchmarks.timing import in_own_process, seconds_of
from ranking.features.custom import FeatureBatch
from replay.newsroom import generate

_PAGEVIEWS_A_READER = 10


class _Paywalled:
    name = "own"

    def values(self, batch: FeatureBatch) -> np.ndarray:
        return batch.articles.is_paywalled[batch.candidates]


def measure(bench: Bench) -> list[Row]:
    return in_own_process(_rows, bench)


def _rows(bench: Bench) -> list[Row]:
    return [row for pageviews in bench.sizes.with_options for row in _of_size(bench, pageviews)]


def _of_size(bench: Bench, pageviews: int) -> Iterator[Row]:
    newsroom = generate(days=0.95, readers=pageviews // _PAGEVIEWS_A_READER, front_pages=True)
    with bench.scratch() as folder:
        newsroom.write(folder)
        files = {path.stem: path for path in folder.iterdir()}
        log = files["pageviews"], files["articles"]
        training = {"effort": bench.sizes.effort / 3, "first_after_pageviews": len(newsroom.pageviews) // 2 + 1}
        run = partial(nextread.backtest, settings={"training": training}, on_lists=False, on_orders=False)
        lists = run(*log, on_lists=True).lists  # which also loads TensorFlow and encodes the texts
        options = {
            "tables in, lists out": lambda: run(*map(pq.read_table, log), on_lists=True),
            "a report": partial(run, *log, report=folder / "report.html"),
            "lists to compare": partial(run, *log, compare={"own": lists}),
            "a feature of your own": partial(run, *log, features=[_Paywalled]),
            "conversions": partial(run, *log, conversions=files.get("conversions", ())),
            f"{len(newsroom.impressions):,} impressions": partial(run, *log, impressions=files["impressions"]),
            "and their orders": partial(run, *log, impressions=files["impressions"], on_orders=True),
        }
        plain_s = seconds_of(run, *log)
        for name, job in options.items():
            yield Row(f"seconds to backtest {len(lists):,} pageviews: {name}", [seconds_of(job)], [plain_s])
