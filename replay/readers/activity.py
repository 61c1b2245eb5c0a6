"""Batches of rows to valid impressions or conversions, by the rules of their topics."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from messages.errors import UserError
from messages.events import Conversion, Impression
from messages.parsing.columns import CONVERSION_FIELDS, IMPRESSION_FIELDS, Columns, InputSettings
from messages.parsing.parser import Parser
from messages.parsing.times import AmbiguousDate
from messages.parsing.values import Rejected, is_missing
from replay.counts import EMPTY_ROW, TableCounts
from replay.readers.batch import Wanted, python_values
from replay.readers.files import FilesOrTable, find_parts
from replay.readers.formats import check_usable, read_files

Activity = Impression | Conversion


def read_impressions(source: FilesOrTable, settings: InputSettings, counts: TableCounts) -> Iterator[list[Activity]]:
    columns = Columns(IMPRESSION_FIELDS, settings.impression_columns)
    wanted = Wanted("impression", columns, ("recommendation_id", "user_id", "timestamp", "article_ids"), counts)
    return _read(source, wanted, settings, Parser(settings).impression_from)


def read_conversions(source: FilesOrTable, settings: InputSettings, counts: TableCounts) -> Iterator[list[Activity]]:
    wanted = Wanted(
        "conversion", Columns(CONVERSION_FIELDS, settings.conversion_columns), ("user_id", "timestamp"), counts
    )
    return _read(source, wanted, settings, Parser(settings).conversion_from)


def _read(
    source: FilesOrTable, wanted: Wanted, settings: InputSettings, parse: Callable[[Mapping[str, Any], int], Activity]
) -> Iterator[list[Activity]]:
    (files, ignored), wall_ms = find_parts(source), time.time_ns() // 1_000_000
    wanted.counts.ignored_files = list(map(str, ignored))
    for batch in read_files(files, wanted, settings, lambda: None):
        events, columns = [], map(python_values, batch.columns.values())
        names = [batch.names[field] for field in batch.columns]
        for row, cells in enumerate(zip(*columns, strict=True)):
            try:
                if all(map(is_missing, cells)):
                    raise Rejected(EMPTY_ROW)
                events.append(parse(dict(zip(names, cells, strict=True)), wall_ms))
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                wanted.counts.skip(rejection.cause, 1, batch.examples([row]))
        wanted.counts.accepted += len(events)
        yield events
    check_usable(wanted)
