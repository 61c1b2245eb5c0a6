"""Dates and times as people and programs write them out, other than in ISO 8601."""

import re
from datetime import datetime, timedelta, timezone, tzinfo

from messages.errors import UserError
from messages.parsing.settings import InputSettings, find_zone
from messages.parsing.values import Rejected

_LONGEST = 100  # characters
_CLOCK = re.compile(
    r"(?<![\d+])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?:(?:gmt|utc)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?!\d))?"
    r"\s*(?:\[?(?P<region>[a-z]+/[\w/+-]+)\]?|(?P<name>[a-z]+)(?=\s*(?:\d{4})?$))?",
    re.ASCII | re.IGNORECASE,
)
_REMARK = re.compile(r"\([^()]*\)$")  # as JavaScript adds
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-./])(\d\d?)\2(\d{1,4})[T, ]*", re.ASCII)
_MONTHS = (
    "january januar jänner|february februar|march märz mrz|april|may mai|june juni|july juli|august|september"
    "|october oktober|november|december dezember"
)
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag freitag samstag "
    "sonntag"
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTHS.split("|"), 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_FILLERS = {name[:length] for name in _WEEKDAYS.split() for length in range(2, len(name) + 1)}
_FILLERS |= {"st", "nd", "rd", "th", "at", "of", "um"}
# Those of RFC 822, and others that mean one thing.
_ZONE_HOURS = {
    name: hours
    for hours, names in {
        **{0: "Z UT UTC GMT WET", 1: "BST CET MEZ WEST", 2: "CEST EET MESZ", 3: "EEST MSK", 9: "JST KST"},
        **{10: "AEST", 11: "AEDT", 12: "NZST", 13: "NZDT"},
        **{-4: "EDT", -5: "EST CDT", -6: "CST MDT", -7: "MST PDT", -8: "PST"},
    }.items()
    for name in names.split()
}


class AmbiguousDate(Rejected):
    pass


def written_time(text: str, column: str, settings: InputSettings) -> datetime:
    """Without a zone it is naive. Raises `ValueError` for what is no time at all."""
    if len(text) > _LONGEST:
        raise ValueError(text)
    bare = _REMARK.sub("", text).strip()
    clock = _CLOCK.search(bare)
    day = (f"{bare[: clock.start()]} {bare[clock.end() :]}" if clock else bare).strip()
    numeric = _NUMERIC_DATE.fullmatch(day)
    date = _numeric_date(numeric, text, column, settings) if numeric else _named_date(day, text, column)
    if clock is None:
        return datetime(*date)
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] in "Pp")
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    zone = _zone(clock, column, settings)
    return datetime(*date, hour, int(clock["minute"]), int(clock["second"] or 0), microsecond, zone)


def _numeric_date(parts: re.Match[str], text: str, column: str, settings: InputSettings) -> tuple[int, int, int]:
    first, second, last = map(int, parts.group(1, 3, 4))
    if len(parts[1]) == 4:
        return first, second, last
    if len(parts[4]) != 4:
        raise _short_year(text, column)
    if settings.date_order:
        is_day_first = settings.date_order == "day-first"
    elif not (is_day_first := parts[2] == "." or first > 12 or first == second) and second <= 12:
        raise AmbiguousDate(f"{column} has an ambiguous day and month: set --date-order day-first or month-first", text)
    return (last, second, first) if is_day_first else (last, first, second)


def _named_date(day: str, text: str, column: str) -> tuple[int, int, int]:
    [name] = [word for word in re.findall(r"[^\W\d]+", day.lower()) if word not in _FILLERS]
    day_of_month, year = sorted(re.findall(r"\d+", day), key=len)
    if name not in _MONTH_NUMBERS:
        raise ValueError(text)
    if len(year) != 4:
        raise _short_year(text, column)
    return int(year), _MONTH_NUMBERS[name], int(day_of_month)


def _short_year(text: str, column: str) -> AmbiguousDate:
    return AmbiguousDate(f"{column} is ambiguous, as its year has two digits: set --time-format", text)


def _zone(clock: re.Match[str], column: str, settings: InputSettings) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    if clock["region"]:
        try:
            return find_zone(clock["region"])
        except UserError:
            raise Rejected(f"{column} has an unknown time zone", clock["region"]) from None
    if (name := (clock["name"] or "").upper()) in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS[name]))
    if name and settings.timezone == "UTC":
        raise Rejected(f"{column} has a zone whose name is unknown or ambiguous: set --timezone", name)
    return None
