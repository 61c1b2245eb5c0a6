"""`backtest` of a busy month, against one with a tenth of the readers."""

import os
import subprocess
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.report import Row
from benchmarks.workload import as_file_options, pageviews_in
from messages.errors import UserError
from ranking.state.clock import DAY_MS
from tests.running import NEXTREAD

_MONTH_MS = 30 * DAY_MS


class _Run(NamedTuple):
    pageviews: int
    wall_s: float
    processor_s: float
    peak_gib: float
    result: dict[str, object]


def measure(bench: Bench) -> Iterator[Row]:
    few, many = (_backtest(bench, wanted) for wanted in bench.sizes.backtested)
    sizes = f"of `backtest`, {many.pageviews:,} pageviews against {few.pageviews:,}"
    note = f"{many.result['model_version']} model versions; one reader in {many.result['one_reader_in']} was scored"
    yield Row(f"seconds {sizes}", [many.wall_s], [few.wall_s], "11× or less", note)
    yield Row(f"processor seconds {sizes}", [many.processor_s], [few.processor_s])
    yield Row(f"GiB {sizes}", [many.peak_gib], [few.peak_gib], "under 6")


def _backtest(bench: Bench, wanted: int) -> _Run:
    with bench.scratch() as folder:
        pageviews, began_s = _write_month(bench, wanted, folder), time.perf_counter()
        files = "--pageviews", folder / "copies", "--articles", folder / "articles.parquet"
        with subprocess.Popen([*NEXTREAD, "backtest", "--json", *files], stdout=subprocess.PIPE) as process:
            printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - began_s
    if status:
        raise UserError("The backtest has failed")
    return _Run(pageviews, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, orjson.loads(printed))


def _write_month(bench: Bench, wanted: int, folder: Path) -> int:
    """Laps of the log fill the month. Then copies of its readers, each a second behind the last, fill the size."""
    events, workload = [], bench.workload
    end_ms = pageviews_in(workload.warm_up)[0].timestamp_ms + _MONTH_MS
    for event in chain(workload.warm_up, workload.after_warm_up()):
        if (
            getattr(event, "timestamp_ms", 0) > end_ms
            or len(events) > min(bench.sizes.backtested) + bench.sizes.warm_up
        ):
            break
        events.append(event)
    as_file_options(events, folder)
    month = pq.read_table(folder / "pageviews.parquet")
    copies = max(round(wanted / len(month)), 1)
    (folder / "copies").mkdir()
    for copy in range(copies):
        readers = pc.binary_join_element_wise(month["user_id"], str(copy), "#")
        times = pc.add(month["timestamp"], pa.scalar(copy * 1000, pa.duration("ms")))
        table = month.drop_columns(["user_id", "timestamp"]).append_column("user_id", readers)
        pq.write_table(table.append_column("timestamp", times), folder / "copies" / f"{copy}.parquet")
    return copies * len(month)
