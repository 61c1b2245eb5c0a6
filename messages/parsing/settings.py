"""How a site writes its data: the `[input]` settings."""

import codecs
import re
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from messages.errors import UserError
from messages.parsing.columns import ARTICLE_FIELDS, CONVERSION_FIELDS, IMPRESSION_FIELDS, PAGEVIEW_FIELDS, Columns
from messages.parsing.paths import steps_of
from messages.parsing.trackers import TrackerName

TIME_UNITS = ("s", "ms", "us", "ns", "excel")
SAMPLE_TIME = datetime(2024, 11, 23, 16, 45, 56, tzinfo=UTC)


class InputSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For log files and a site's own topics alike. The mappings go from our field to the site's name for it."""

    tracker: TrackerName | None = None
    pageview_columns: dict[str, str] = {}
    article_columns: dict[str, str] = {}
    impression_columns: dict[str, str] = {}
    conversion_columns: dict[str, str] = {}
    only: dict[str, str] = {}  # the values that a pageview has, by column
    pings: dict[str, str] = {}  # and those of an event that says that the reader is still there
    timezone: str = "UTC"
    date_order: Literal["day-first", "month-first"] | None = None
    time_format: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        Columns(PAGEVIEW_FIELDS, self.pageview_columns)
        Columns(ARTICLE_FIELDS, self.article_columns)
        Columns(IMPRESSION_FIELDS, self.impression_columns)
        Columns(CONVERSION_FIELDS, self.conversion_columns)
        for path in (*self.only, *self.pings):
            steps_of(path)
        find_zone(self.timezone)
        if self.time_format and self.time_format not in TIME_UNITS and not _gives_the_date(self.time_format):
            raise UserError(
                f"the time format {self.time_format!r} gives no date: "
                f"write it like '%d.%m.%Y %H:%M', or as one of {', '.join(TIME_UNITS)}"
            )
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UserError(f"unknown encoding {self.encoding!r}: use a name such as utf-16 or cp1252") from None


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise UserError(f"unknown time zone {name!r}: use a name such as Europe/Berlin") from None


def _gives_the_date(pattern: str) -> bool:
    try:
        return datetime.strptime(SAMPLE_TIME.strftime(pattern), pattern).date() == SAMPLE_TIME.date()
    except ValueError, re.PatternError:
        return False
