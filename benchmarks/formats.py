"""The same pageviews in each form that a file or a message may have, against the plainest form."""

import time
import zipfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.report import Row
from benchmarks.timing import seconds_of
from benchmarks.workload import as_file_options, pageviews_in
from messages.errors import UserError
from messages.events import Article, Pageview
from messages.page_events import Skip
from messages.parsing.layout import PageviewLayout
from messages.parsing.parser import Parser
from messages.parsing.settings import InputSettings
from replay.log import open_log

_Fields = dict[str, Any]
_PLAIN = InputSettings()
_SNOWPLOW, _GA4, _SEGMENT = (InputSettings(tracker=name) for name in ("snowplow", "ga4", "segment"))
_BY_POSITION = InputSettings(pageview_columns={"user_id": "#1", "article_id": "#2", "timestamp": "#3"})
_NESTED = InputSettings(pageview_columns={"user_id": "reader.id", "article_id": "page.id"})
_SNOWPLOW_COLUMNS = PageviewLayout(_SNOWPLOW).header
_CONNECT_FIELDS = {"user_id": "string", "article_id": "string", "timestamp_ms": "int64"}
_CONNECT_SCHEMA = {
    "type": "struct",
    "fields": [{"field": name, "type": kind} for name, kind in _CONNECT_FIELDS.items()],
}


def _url(article_id: str) -> str:
    return f"https://news.example/section/a-headline-{article_id}"


def _moment(view: Pageview) -> datetime:
    return datetime.fromtimestamp(view.timestamp_ms / 1000, UTC)


def _plain(view: Pageview) -> _Fields:
    return {name: getattr(view, name) for name in _CONNECT_FIELDS}


def _nested(view: Pageview) -> _Fields:
    return {"reader": {"id": view.user_id}, "page": {"id": view.article_id}, "timestamp_ms": view.timestamp_ms}


def _ga4(view: Pageview) -> _Fields:
    texts = {
        "page_title": "A headline",
        "page_referrer": "https://search.example/",
        "page_location": _url(view.article_id),
    }
    return {
        "event_name": "page_view",
        "event_timestamp": view.timestamp_ms * 1000,
        "user_pseudo_id": view.user_id,
        "device": {"category": "mobile"},
        "event_params": [{"key": key, "value": {"string_value": text}} for key, text in texts.items()],
    }


def _segment(view: Pageview) -> _Fields:
    page = {"url": _url(view.article_id), "referrer": "https://search.example/"}
    return {"type": "page", "anonymousId": view.user_id, "timestamp": _moment(view), "context": {"page": page}}


def _snowplow(view: Pageview) -> bytes:
    fields = {"event": "page_view", "domain_userid": view.user_id, "page_url": _url(view.article_id)}
    fields["derived_tstamp"] = f"{_moment(view):%F %T.%f}"[:-3]
    return "\t".join(fields.get(name, "") for name in _SNOWPLOW_COLUMNS).encode()


def _json(fields: Callable[[Pageview], _Fields]) -> Callable[[Pageview], bytes]:
    return lambda view: orjson.dumps(fields(view))


_MESSAGES: dict[str, tuple[Callable[[Pageview], bytes], InputSettings]] = {
    "plain JSON": (_json(_plain), _PLAIN),
    "Schema Registry's frame": (lambda view: b"\0\0\0\0\1" + orjson.dumps(_plain(view)), _PLAIN),
    "Connect's envelope": (_json(lambda view: {"schema": _CONNECT_SCHEMA, "payload": _plain(view)}), _PLAIN),
    "Debezium": (_json(lambda view: {"op": "c", "before": None, "after": _plain(view)}), _PLAIN),
    "Snowplow": (_snowplow, _SNOWPLOW),
    "GA4": (_json(_ga4), _GA4),
    "Segment": (_json(_segment), _SEGMENT),
}


def measure(bench: Bench) -> Iterator[Row]:
    for size in bench.sizes.rows:
        views = pageviews_in(bench.workload.first(size))
        with bench.scratch() as folder:
            as_file_options([Article(name, url=_url(name)) for name in {view.article_id for view in views}], folder)
            reading = {path.name: partial(_read, path, settings, size) for path, settings in _files(views, folder)}
            yield from _against_the_first(bench, f"µs a row of {size:,} to read and sort", reading, size)
    parsing = {name: partial(_parse, [*map(write, views)], settings) for name, (write, settings) in _MESSAGES.items()}
    yield from _against_the_first(bench, "µs to parse a message", parsing, len(views))


def _against_the_first(bench: Bench, title: str, jobs: dict[str, Callable[[], None]], size: int) -> Iterator[Row]:
    first: list[float] = []
    for name, job in jobs.items():
        times_us = [1e6 * seconds_of(job) / size for _ in range(bench.repeats)]
        yield Row(f"{title}: {name}", times_us, first)
        first = first or times_us


def _files(views: list[Pageview], folder: Path) -> Iterator[tuple[Path, InputSettings]]:
    rows = [*map(_plain, views)]
    table, headless = pa.Table.from_pylist(rows), pyarrow.csv.WriteOptions(include_header=False)

    def zipped(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(folder / "plain.csv", "plain.csv")

    def workbook(path: Path) -> None:
        sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
        for cells in (rows[0], *(row.values() for row in rows)):
            sheet.append([*cells])
        book.save(path)

    def parquet(fields: Callable[[Pageview], _Fields]) -> Callable[[Path], None]:
        return partial(pq.write_table, pa.Table.from_pylist([*map(fields, views)]))

    def lines(line: Callable[[Pageview], bytes]) -> Callable[[Path], object]:
        return lambda path: path.write_bytes(b"\n".join(map(line, views)))

    for name, write, settings in (
        ("plain.parquet", parquet(_plain), _PLAIN),
        ("plain.orc", partial(pyarrow.orc.write_table, table), _PLAIN),
        ("plain.csv", partial(pyarrow.csv.write_csv, table), _PLAIN),
        ("no-header.csv", partial(pyarrow.csv.write_csv, table, write_options=headless), _BY_POSITION),
        ("plain.zip", zipped, _PLAIN),
        ("plain.xlsx", workbook, _PLAIN),
        ("plain.jsonl", lines(_json(_plain)), _PLAIN),
        ("array.json", lambda path: path.write_bytes(orjson.dumps(rows)), _PLAIN),
        ("nested.parquet", parquet(_nested), _NESTED),
        ("snowplow.tsv", lines(_snowplow), _SNOWPLOW),
        ("ga4.parquet", parquet(_ga4), _GA4),
        ("ga4.jsonl", lines(_json(_ga4)), _GA4),
        ("segment.jsonl", lines(_json(_segment)), _SEGMENT),
    ):
        write(folder / name)
        yield folder / name, settings


def _read(path: Path, settings: InputSettings, size: int) -> None:
    with open_log([str(path)], [str(path.with_name("articles.parquet"))], settings) as log:
        if (found := sum(len(pageviews_in(chunk)) for chunk in log.events())) != size:
            raise UserError(f"{path.name} gave {found:,} of its {size:,} pageviews")


def _parse(messages: list[bytes], settings: InputSettings) -> None:
    parse, wall_ms = Parser(settings).pageview, time.time_ns() // 1_000_000
    if any(isinstance(parse(raw, wall_ms), Skip) for raw in messages):
        raise UserError("A message was skipped")
