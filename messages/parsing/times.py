"""Times as sites write them, to UTC milliseconds."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from messages.errors import UserError
from messages.parsing.settings import SAMPLE_TIME, TIME_UNITS, InputSettings, find_zone
from messages.parsing.values import Rejected, holds_milliseconds, is_missing, to_text
from messages.parsing.written_times import AmbiguousDate, written_time

EARLIEST_MS = -5_364_662_400_000  # 1800
LATEST_MS = 253_402_387_200_000  # a day after 9999, which stands for "never"
# An epoch number's size tells its unit: (from, below, units in a second). Each range is 1973 to the year 5138.
EPOCH_UNITS = ((10**8, 10**11, 1), (10**11, 10**14, 10**3), (10**14, 10**17, 10**6), (10**17, 10**20, 10**9))
# As milliseconds these are five weeks of 1970. As seconds they are 2001 to 2100, and that is what was meant.
SECONDS_BY_MISTAKE = range(10**9, 4_102_444_800)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EPOCH_NUMBER = re.compile(r"-?\d{1,30}([.,]\d{1,30})?|\d[.,]\d{6,20}[eE]\+?\d\d?", re.ASCII)
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d{1,5})?[eE]\+?\d\d?", re.ASCII)
TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
IN_UTC = re.compile(r"(?<!%)Z$|%Z|UTC|GMT")  # of a pattern. `%Z` takes no other name
_NAMES_THE_MONTH = re.compile(r".{0,9}[a-zA-Z]{3}")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# YYYYMMDD, then maybe hhmm, ss and milliseconds. Not the hour alone, as ten digits are epoch seconds too.
_DATE_AS_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(?:(\d\d)(\d{3})?)?)?")

type Number = int | Decimal


class TimeReader:
    def __init__(self, settings: InputSettings, trusts_units: bool = False) -> None:
        self.zone = find_zone(settings.timezone)
        self.format = settings.time_format
        self._settings = settings
        self._trusts_units = trusts_units
        self._pattern = "" if self.format in TIME_UNITS else self.format or ""
        sample = SAMPLE_TIME.strftime(self._pattern)
        self._pattern_digits = len(sample) if sample.isdecimal() else 0

    def to_ms(self, value: object, column: str, wall_ms: int | None = None) -> int | None:
        """In the hour that the clocks repeat, a local time is the first one, unless `wall_ms` is at the second."""
        if isinstance(value, str | bytes):
            value = self._from_text((to_text(value, column) or "").strip(), column)
        if is_missing(value):
            return None
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
            ms = self._from_datetime(moment, wall_ms)
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            ms = self._from_number(value, column, wall_ms)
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
        """Beside a pattern, the forms that mean one thing are still read: articles often come from another system."""
        if not text:
            return None
        if self._pattern and not self._pattern_digits:
            with suppress(ValueError):
                moment = datetime.strptime(text, self._pattern)
                return moment.replace(tzinfo=UTC) if IN_UTC.search(self._pattern) and not moment.tzinfo else moment
        if _EPOCH_NUMBER.fullmatch(text):
            return Decimal(text.replace(",", "."))
        if _ROUNDED_NUMBER.fullmatch(text):
            raise Rejected(f"{column} has been rounded, as a spreadsheet does with long numbers", text)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            if self._pattern and not _NAMES_THE_MONTH.match(text):
                raise self._misfit(text, column) from None
        try:
            return written_time(text, column, self._settings)
        except ValueError, OverflowError:
            raise Rejected(f"{column} is not a time in a known form: set --time-format", text) from None

    def _from_number(self, number: int | float | Decimal, column: str, wall_ms: int | None) -> int:
        if not -(10**20) < number < 10**20:
            raise Rejected(f"{column} is not between the years 1800 and 9999")
        # A float's shortest digits are what the site meant: 1700000000.123 is stored a little short of its millisecond.
        exact = Decimal(repr(number)) if isinstance(number, float) else number
        if holds_milliseconds(column):
            is_other_unit = int(exact) in SECONDS_BY_MISTAKE or exact >= 10**15
            return int(exact) if self._trusts_units or not is_other_unit else _from_epoch(exact, column)
        if self.format in TICKS_A_SECOND:
            return int(exact * 1000 // TICKS_A_SECOND[self.format])
        moment = self._local_time(exact, column)
        return _from_epoch(exact, column) if moment is None else self._from_datetime(moment, wall_ms)

    def _local_time(self, number: Number, column: str) -> datetime | None:
        """For a number that is a date's digits, or a spreadsheet's count of days."""
        if self.format == "excel" and 0 < number < 10**6:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        digits = str(int(number))
        if len(digits) <= self._pattern_digits:
            try:
                return datetime.strptime(digits.zfill(self._pattern_digits), self._pattern)  # a number loses its zeros
            except ValueError:
                if len(digits) == self._pattern_digits:
                    raise self._misfit(digits, column) from None
        if parts := _DATE_AS_DIGITS.fullmatch(digits):
            year, month, day, hour, minute, second, ms = map(int, parts.groups("0"))
            with suppress(ValueError):
                return datetime(year, month, day, hour, minute, second, ms * 1000 or int(number % 1 * 10**6))
        return None

    def _misfit(self, text: str, column: str) -> Rejected:
        return Rejected(f"{column} does not fit the time format {self._pattern}", text)


def _from_epoch(number: Number, column: str) -> int:
    for start, end, per_second in EPOCH_UNITS:
        if start <= number < end:
            return int(number * 1000 // per_second)
    raise Rejected(f"{column} is too small for an epoch time: set --time-format, such as excel", str(number))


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
