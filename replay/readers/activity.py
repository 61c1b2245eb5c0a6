"""Batches of rows to valid impressions or conversions, by the rules of their topics."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from messages.errors import UserError
from messages.events import Conversion, Impression
from messages.page_events import Skip
from messages.parsing.columns import CONVERSION_FIELDS, IMPRESSION_FIELDS, Columns
from messages.parsing.parser import Parser
from messages.parsing.settings import InputSettings
from messages.parsing.values import NO_READER, Rejected, is_missing
from messages.parsing.written_times import AmbiguousDate
from replay.counts import EMPTY_ROW, TableCounts
from replay.readers.files import FilesOrTable, find_parts
from replay.readers.formats import read_files
from replay.readers.wanted import Wanted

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
        events = []
        for row, cells in enumerate(batch.rows()):
            try:
                if all(map(is_missing, cells.values())):
                    raise Rejected(EMPTY_ROW)
                if (event := parse(cells, wall_ms)).user_id in NO_READER:
                    raise Rejected(Skip.NO_READER)
                events.append(event)
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                wanted.counts.skip(rejection.cause, 1, batch.examples([row]))
        wanted.counts.accepted += len(events)
        yield events
    wanted.check_usable()
