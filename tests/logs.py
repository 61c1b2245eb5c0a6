"""Saves log files, and reads them back."""

import pyarrow as pa
import pyarrow.parquet as pq

from messages.parsing.settings import InputSettings
from replay.log import open_log


def save(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, dict):
        pq.write_table(pa.table(contents), path)
    else:
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return str(path)


def read(pageviews=(), articles=(), **options):
    with open_log(pageviews, articles, InputSettings(**options)) as log:
        for counts in (log.counts.pageviews, log.counts.articles):
            assert counts.rows == counts.accepted + sum(found.count for found in counts.skipped.values())
        return [event for chunk in log.events() for event in chunk], log.counts


def by_reason(by_reason):
    return {reason: found.count for reason, found in by_reason.items()}
