"""Times nextread beside its yardsticks, and prints a Markdown table of medians with their range."""

import argparse
import json
import logging
import os
import platform
import sys
import time
from importlib import import_module
from pathlib import Path

import platformdirs

from nextread.runtime import prepare_process

log = logging.getLogger("benchmarks")

_USUAL = {"kafka": "through_kafka", "http": "over_http", "mars": "mars", "scale": "scale"}
_OTHERS = "archive backtests encoder formats idle interfaces month site soak surfaces swaps trainer"
_MODULES = _USUAL | {name: name for name in _OTHERS.split()}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--log", type=Path, metavar="FOLDER", help="holds pageviews.parquet and articles.parquet; else generated")
    add("--only", nargs="+", action="extend", choices=_MODULES, help=f"{', '.join(_USUAL)} if not given")
    add("--gorse", metavar="URL", help="a Gorse 0.5 with no data, which the benchmark fills")
    add("--tf-serving", metavar="HOST:PORT", help="serves the work folder's models; else a stand-in does")
    add("--peer-python", metavar="PATH", help="an interpreter that has sentence-transformers")
    add("--repeats", type=int, default=3, metavar="N")
    add("--quick", action="store_true", help="tiny sizes: shows that it runs, and measures nothing of use")
    add("--json", type=Path, metavar="FILE", help="gets every sample")
    add("--work-dir", type=Path, metavar="DIR", default=platformdirs.user_cache_path("nextread") / "benchmarks")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats takes 1 or more")
    return options


def main() -> int:
    options = _options()
    prepare_process(log_format="%(asctime)s %(message)s")  # before NumPy is imported
    log.setLevel(logging.INFO)
    from benchmarks.bench import Bench
    from benchmarks.report import Row, markdown
    from benchmarks.sizes import QUICK, Sizes

    options.work_dir.mkdir(parents=True, exist_ok=True)
    sizes = QUICK if options.quick else Sizes()
    peers = options.gorse, options.tf_serving, options.peer_python
    bench = Bench(sizes, options.repeats, options.work_dir.resolve(), options.log, *peers)
    setting = (
        f"{options.log.name if options.log else 'Generated'} log, {'quick' if options.quick else 'full'} size, "
        f"{options.repeats} repeats, {os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    )
    rows: list[Row] = []
    failed = []
    for name in options.only or _USUAL:
        began_s = time.monotonic()
        try:
            for row in import_module(f"benchmarks.{_MODULES[name]}").measure(bench):
                log.info("%s", markdown([row]).splitlines()[-1])
                rows.append(row)
        except Exception:  # the other benchmarks are still worth having
            log.exception("%s has failed", name)
            failed.append(name)
        log.info("%s took %.0f s", name, time.monotonic() - began_s)
        if options.json:
            samples = [row._asdict() | {"ratio": row.ratio} for row in rows]
            options.json.write_text(json.dumps({"setting": setting, "failed": failed, "rows": samples}, indent=1))
    print(f"{setting}\n\n{markdown(rows)}", *(f"\n{name} has failed" for name in failed), sep="\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
