"""How time and memory grow with the size of an unsorted log.

python benchmarks/large_replay.py generate FOLDER --pageviews 30000000
python benchmarks/large_replay.py read FOLDER                  # read, sort, merge and encode as JSON
python benchmarks/large_replay.py publish FOLDER HOST:PORT     # the same, into the topics of a running Kafka
"""

import argparse
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from messages.parsing.parser import to_json
from messages.parsing.settings import InputSettings
from replay.log import Log, open_log
from replay.paced import publish
from replay.publisher import Publisher
from streams.kafka.admin import ensure_topics
from streams.kafka.clients import KafkaSettings

START_MS = 1_672_531_200_000
PERIOD_MS = 233 * 86_400_000
PAGEVIEWS_A_READER = 5
PAGEVIEWS_AN_ARTICLE = 380


def generate(folder: Path, pageviews: int, files: int) -> None:
    """Every file covers the whole period in random order, which is the worst case for the merge."""
    random = np.random.default_rng(0)
    articles = pageviews // PAGEVIEWS_AN_ARTICLE + 1
    (folder / "pageviews").mkdir(parents=True)
    numbers = np.arange(articles)
    catalogue = {
        "article_id": ids("article-", numbers),
        "title": ids("The headline of article number ", numbers),
        "published_at": pa.array(START_MS + numbers * (PERIOD_MS // articles), pa.timestamp("ms", "UTC")),
    }
    pq.write_table(pa.table(catalogue), folder / "articles.parquet")
    for file in range(files):
        rows = pageviews // files
        offsets_ms = random.integers(0, PERIOD_MS, rows)
        newest = offsets_ms * articles // PERIOD_MS
        columns = {
            "user_id": ids(
                "5f0c2a9e-77b1-4c3d-9e10-", 10**11 + random.integers(0, pageviews // PAGEVIEWS_A_READER, rows)
            ),
            "article_id": ids("article-", np.maximum(newest - random.geometric(0.01, rows), 0)),
            "timestamp": pa.array(START_MS + offsets_ms, pa.timestamp("ms", "UTC")),
            "portal_id": ids("portal-", random.integers(0, 17, rows)),
            "fraction_read": random.random(rows).round(2),
            "engaged_s": random.exponential(60, rows).round(1),
        }
        pq.write_table(pa.table(columns), folder / "pageviews" / f"part-{file}.parquet")


def ids(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def encode(log: Log) -> int:
    return sum(len(list(map(to_json, chunk))) for chunk in log.events())


def measure(folder: Path, kafka: KafkaSettings | None) -> None:
    if kafka:
        ensure_topics(kafka)
    started, started_cpu = time.monotonic(), time.process_time()
    with open_log([str(folder / "pageviews")], [str(folder / "articles.parquet")], InputSettings()) as log:
        sorted_cpu = time.process_time()
        events = publish(log.events(), Publisher(kafka)) if kafka else encode(log)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    result = {
        "events": events,
        "wall_s": round(time.monotonic() - started, 1),
        "cpu_s": round(time.process_time() - started_cpu, 1),
        "of_which_reading_and_sorting_s": round(sorted_cpu - started_cpu, 1),
        "peak_mib": peak_bytes >> 20,
    }
    print(json.dumps(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["generate", "read", "publish"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("kafka", nargs="?")
    parser.add_argument("--pageviews", type=int, default=3_000_000)
    parser.add_argument("--files", type=int, default=100)
    options = parser.parse_args()
    if (options.step == "publish") != bool(options.kafka):
        parser.error("publish, and only publish, takes the address of Kafka")
    if options.step == "generate":
        generate(options.folder, options.pageviews, options.files)
    else:
        measure(options.folder, KafkaSettings(servers=options.kafka) if options.kafka else None)


if __name__ == "__main__":
    main()
