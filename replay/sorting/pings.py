"""Turns the pings of a sorted log into the reading time of their pageviews."""

from collections import deque
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from messages.reading_time import FOLLOWED_MS, ReadingTimes
from replay.readers.pageviews import IS_PING, REQUIRED, SCHEMA

type _Seconds = list[float | None]


def with_reading_times(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Each table waits until no ping can come for it any more."""
    readings = ReadingTimes[tuple[_Seconds, int]]()
    waiting: deque[tuple[pa.Table, _Seconds]] = deque()
    for table in tables:
        if IS_PING not in table.column_names:
            yield table
            continue
        table = table.sort_by([("timestamp", "ascending"), (IS_PING, "ascending")])
        seconds: _Seconds = []
        columns = (table[name].to_pylist() for name in (*REQUIRED, "engaged_s", IS_PING))
        for user_id, article_id, time_ms, engaged_s, is_ping in zip(*columns, strict=True):
            if not is_ping:
                readings.begin(user_id, article_id, time_ms, engaged_s, (seconds, len(seconds)))
                seconds.append(engaged_s)
            elif found := readings.ping(user_id, article_id, time_ms, engaged_s):
                (own, row), total_s = found
                own[row] = total_s
        if seconds:
            waiting.append((table.filter(pc.invert(table[IS_PING])), seconds))
        while waiting and waiting[0][0]["timestamp"][-1].as_py() < time_ms - FOLLOWED_MS:
            yield _with_seconds(*waiting.popleft())
    yield from (_with_seconds(*pair) for pair in waiting)


def _with_seconds(table: pa.Table, seconds: _Seconds) -> pa.Table:
    return pa.table([seconds if name == "engaged_s" else table[name] for name in SCHEMA.names], schema=SCHEMA)
