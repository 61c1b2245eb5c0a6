"""`backtest` of a busy month, against one with a tenth of the readers."""

import os
import subprocess
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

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


def measure(bench: Bench) -> Iterator[Row]:
    (few, few_s, few_gib, _), (many, many_s, many_gib, result) = (_backtest(bench, n) for n in bench.sizes.backtested)
    sizes = f"of `backtest`, {many:,} pageviews against {few:,}"
    note = f"{result['model_version']} model versions; one reader in {result['one_reader_in']} was scored"
    yield Row(f"seconds {sizes}", [many_s], [few_s], "11× or less", note)
    yield Row(f"GiB {sizes}", [many_gib], [few_gib], "under 6")


def _backtest(bench: Bench, wanted: int) -> tuple[int, float, float, dict[str, object]]:
    with bench.scratch() as folder:
        pageviews, began_s = _write_month(bench, wanted, folder), time.perf_counter()
        files = "--pageviews", folder / "copies", "--articles", folder / "articles.parquet"
        with subprocess.Popen([*NEXTREAD, "backtest", "--json", *files], stdout=subprocess.PIPE) as process:
            printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise UserError("The backtest has failed")
    return pageviews, time.perf_counter() - began_s, usage.ru_maxrss / 2**20, orjson.loads(printed)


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
