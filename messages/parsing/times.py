"""Times as sites write them, to UTC milliseconds."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime

from messages.errors import UserError
from messages.parsing.columns import InputSettings, find_zone
from messages.parsing.values import Rejected, is_missing, to_text

EARLIEST_MS = -5_364_662_400_000  # 1800
LATEST_MS = 253_402_387_200_000  # a day after 9999, which stands for "never"
# An epoch number's size tells its unit: (from, below, units in a second). Each range is 1973 to the year 5138.
EPOCH_UNITS = ((10**8, 10**11, 1), (10**11, 10**14, 10**3), (10**14, 10**17, 10**6), (10**17, 10**20, 10**9))
# As milliseconds these are five weeks of 1970. As seconds they are 2001 to 2100, and that is what was meant.
SECONDS_BY_MISTAKE = range(10**9, 4_102_444_800)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EPOCH_NUMBER = re.compile(r"-?\d{1,30}([.,]\d{1,30})?", re.ASCII)
_WRITTEN = re.compile(
    r"(\d{1,4})([-./])(\d\d?)\2(\d{1,4})"
    r"(?:[T, ]+(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*([AP]M)?\s*(Z|UTC|GMT|[+-][\d:]+)?)?",
    re.ASCII,
)
# As in RSS, mail and HTTP: Mon, 04 Mar 2024 10:00:00 GMT
_MAIL_DATE = re.compile(
    r"((?:\w+,? +)?\d\d? +[A-Z]{3,9} +\d{4} +\d\d?:\d\d(?::\d\d)?) *([A-Z]+|[+-]\d\d:?\d\d)?", re.ASCII
)
# Names that feeds use beyond those of RFC 822, and that mean one thing. Python takes -0000 for a local time.
_OFFSETS = {
    name: offset
    for offset, names in {
        "+0000": "-0000 WET",
        "+0100": "BST CET MEZ WEST",
        "+0200": "CEST EET MESZ",
        "+0300": "EEST MSK",
        "+0900": "JST KST",
        "+1000": "AEST",
        "+1100": "AEDT",
        "+1200": "NZST",
        "+1300": "NZDT",
    }.items()
    for name in names.split()
}


class AmbiguousDate(Rejected):
    pass


def holds_milliseconds(column: str) -> bool:
    return column.lower().endswith(("_ms", " ms")) or column.endswith("Ms")


class TimeReader:
    def __init__(self, settings: InputSettings, trusts_units: bool = False) -> None:
        self._trusts_units = trusts_units
        self.zone = find_zone(settings.timezone)
        self._date_order = settings.date_order

    def to_ms(self, value: object, column: str, wall_ms: int | None = None) -> int | None:
        """In the hour that the clocks repeat, a local time is the first one, unless `wall_ms` is at the second."""
        if isinstance(value, str | bytes):
            value = self._from_text((to_text(value, column) or "").strip(), column)
        if is_missing(value):
            return None
        if isinstance(value, datetime):
            ms = self._from_datetime(value, wall_ms)
        elif isinstance(value, date):
            ms = self._from_datetime(datetime(value.year, value.month, value.day), wall_ms)
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            ms = _from_epoch(value, column, self._trusts_units)
        else:
            raise Rejected(f"{column} is not a time", value)
        if not EARLIEST_MS <= ms < LATEST_MS:
            raise Rejected(f"{column} is not between the years 1800 and 9999", str(value))
        return ms

    def _from_datetime(self, moment: datetime, wall_ms: int | None) -> int:
        if moment.tzinfo is not None:
            return (moment - _EPOCH) // _MILLISECOND
        first = (moment.replace(tzinfo=self.zone) - _EPOCH) // _MILLISECOND
        if wall_ms is None or abs(wall_ms - first) > 2 * 3_600_000:
            return first
        second = (moment.replace(tzinfo=self.zone, fold=1) - _EPOCH) // _MILLISECOND
        return second if first < second <= wall_ms + 60_000 else first

    def _from_text(self, text: str, column: str) -> datetime | Decimal | None:
        if not text:
            return None
        if _EPOCH_NUMBER.fullmatch(text):
            return Decimal(text.replace(",", "."))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        try:
            if mailed := _MAIL_DATE.fullmatch(text.upper()):
                return _from_mail_date(*mailed.groups(""))
            return datetime.fromisoformat(self._as_iso(text, column))
        except ValueError:
            raise Rejected(f"{column} is not a time in ISO 8601 or an epoch number", text) from None

    def _as_iso(self, text: str, column: str) -> str:
        written = _WRITTEN.fullmatch(text.upper())
        if written is None:
            return text
        first, separator, middle, last, hour, rest, half, offset = written.groups("")
        if len(first) == 4:
            year, month, day = first, middle, last
        elif len(last) != 4:
            raise AmbiguousDate(f"{column} is ambiguous, as its year has two digits: write all four", text)
        elif self._is_day_first(int(first), int(middle), separator, text, column):
            day, month, year = first, middle, last
        else:
            month, day, year = first, middle, last
        hours = int(hour or 0) % 12 + 12 * (half == "PM") if half else int(hour or 0)
        return f"{year}-{month:0>2}-{day:0>2}T{hours:02}{rest}{'Z' if offset.isalpha() else offset}"

    def _is_day_first(self, first: int, second: int, separator: str, text: str, column: str) -> bool:
        if self._date_order is not None:
            return self._date_order == "day-first"
        if separator == "." or first > 12 or first == second:
            return True
        if second > 12:
            return False
        raise AmbiguousDate(f"{column} has an ambiguous day and month: set --date-order day-first or month-first", text)


def _from_mail_date(local: str, zone: str) -> datetime:
    """Without a zone, or with a name that is not known, it is a local time."""
    return parsedate_to_datetime(f"{local} {_OFFSETS.get(zone, zone.replace(':', ''))}")


def _from_epoch(number: int | float | Decimal, column: str, trusts_units: bool) -> int:
    if not -(10**20) < number < 10**20:
        raise Rejected(f"{column} is not between the years 1800 and 9999")
    # A float's shortest digits are what the site meant: 1700000000.123 is stored a little short of its millisecond.
    exact = Decimal(repr(number)) if isinstance(number, float) else number
    is_other_unit = int(exact) in SECONDS_BY_MISTAKE or exact >= 10**15
    if holds_milliseconds(column) and (trusts_units or not is_other_unit):
        return int(exact)
    for start, end, per_second in EPOCH_UNITS:
        if start <= exact < end:
            return int(exact * 1000 // per_second)
    raise Rejected(f"{column} is too small for an epoch time in seconds or any finer unit", str(number))


def parse_time(text: str, timezone: str) -> int:
    """A time given on the command line."""
    try:
        ms = TimeReader(InputSettings(timezone=timezone)).to_ms(text, "the time")
    except AmbiguousDate:
        raise UserError(f"the date in {text!r} is ambiguous: write it as year-month-day") from None
    except Rejected as rejection:
        raise UserError(str(rejection)) from None
    if ms is None:
        raise UserError("the time is empty: write it like 2024-05-13T07:00:00Z")
    return ms


def format_time(ms: int) -> str:
    return (_EPOCH + ms * _MILLISECOND).strftime("%Y-%m-%dT%H:%M:%SZ")
