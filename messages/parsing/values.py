"""The rules for single values. Each function takes what a site wrote and returns None if that is nothing."""

import math
import re
import reprlib
from decimal import Decimal
from functools import lru_cache
from typing import Annotated

import orjson
from msgspec import Meta

from messages.urls import MAX_URL_LENGTH, is_address

MAX_ID_LENGTH = 256
Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
MAX_LABELS = 32
MAX_PAGE = 500  # articles
MAX_NAMES = 64  # categories or portals of an article
MAX_ENGAGED_S = 1e9
MAX_AMOUNT = 1e12
# Trackers report a little over 1 when a reader scrolls past the end. Far more than that is another unit.
MAX_FRACTION = 2.0
_EXACT_IN_A_FLOAT = 2**53
_MILLISECONDS = re.compile(r"([_ .](ms|msecs?|millis|milliseconds)|(?-i:Ms|Msecs?|Millis))$", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
# Only where thousands cannot be mistaken for decimals: 1,300.5 or 1.300,5 or 1 300.
_THOUSANDS = re.compile(r"\d{1,3}(?:(?:(,)\d{3})+\.\d+|(?:(\.)\d{3})+,\d+|(\s)\d{3}.*)")
_LABEL_SEPARATOR = re.compile(r"[,;|]")
_WRITTEN_LIST = re.compile(r"\[(.*)\]", re.DOTALL)
_WRITTEN_ITEM = re.compile(r"'[^']*'|\"[^\"]*\"|[^\s,]+")
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "ja"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "falsch", "nein"), False
)
_brief = reprlib.Repr()
_brief.maxstring = 60
_brief.maxlevel = 1


def _in_any_case(*words: str) -> frozenset[str]:
    return frozenset(spelled for word in words for spelled in (word, word.lower(), word.upper(), word.title()))


# What trackers write for "no id". Those of readers could be an article's slug.
NO_ID = _in_any_case("undefined", "null", "none", "-", "(not set)", "(none)", "(null)", "[object Object]")
NO_ID |= {"NaN", "nan"}
NO_READER = NO_ID | _in_any_case(
    *("unknown", "(unknown)", "anonymous", "anon", "guest", "not set", "not_set", "n/a", "nil", "false", "--", "-1"),
    "00000000-0000-0000-0000-000000000000",
)
SITE_ALONE = r"^(https?://[^/?#]*)?/?$"
_SITE_ALONE = re.compile(SITE_ALONE)


class Rejected(Exception):
    """The message is the reason. `cause` is the same without the value, so that rejections can be counted by it."""

    def __init__(self, cause: str, value: object = None) -> None:
        super().__init__(cause if value is None else f"{cause}: {_brief.repr(value)}")
        self.cause = cause


def is_missing(value: object) -> bool:
    return value is None or value == "" or (isinstance(value, float) and math.isnan(value))


def or_else(value: object, other: object) -> object:
    """Of a field that has several columns: the next one counts where this one says nothing."""
    says_nothing = is_missing(value) or (isinstance(value, str) and (value in NO_READER or _SITE_ALONE.match(value)))
    return other if says_nothing and not is_missing(other) else value


@lru_cache(256)
def holds_milliseconds(column: str) -> bool:
    return bool(_MILLISECONDS.search(column))


def to_text(value: object, column: str) -> str | None:
    if is_missing(value):
        return None
    if isinstance(value, bytes):
        try:
            return value.decode() or None
        except UnicodeDecodeError:
            raise Rejected(f"{column} is not UTF-8", value) from None
    if not isinstance(value, str):
        raise Rejected(f"{column} is not text", value)
    if not value.isascii() and _SURROGATE.search(value):
        raise Rejected(f"{column} is not UTF-8", value)
    return value


def to_id(value: object, column: str) -> str | None:
    if is_missing(value):
        return None
    if isinstance(value, bool) or not isinstance(value, str | bytes | int | float | Decimal):
        raise Rejected(f"{column} is neither text nor an integer", value)
    if isinstance(value, str | bytes):
        text = to_text(value, column)
        if text is not None and len(text) > MAX_ID_LENGTH:
            raise Rejected(f"{column} is longer than {MAX_ID_LENGTH} characters", text)
        return text
    if isinstance(value, float) and abs(value) >= _EXACT_IN_A_FLOAT:
        raise Rejected(f"{column} is a number too large to be exact, so write it as text", value)
    if not -(10**77) < value < 10**77:  # a warehouse's widest decimals
        raise Rejected(f"{column} is a number of more than 77 digits, so write it as text")
    if value != int(value):
        raise Rejected(f"{column} is neither text nor an integer", value)
    return str(int(value))


def to_reference(value: object, column: str) -> str | None:
    """The id of something that an event need not have."""
    found = to_id(value, column)
    return None if found in NO_ID else found


def to_url(value: object, column: str) -> str | None:
    """What is beyond the limit is a campaign's parameters, or no article's address."""
    url = to_text(value, column)
    return None if url is None or url in NO_ID or _SITE_ALONE.match(url) else url[:MAX_URL_LENGTH]


def to_id_or_url(value: object, column: str) -> str | None:
    return (to_url if isinstance(value, str) and is_address(value) else to_reference)(value, column)


def to_ids(value: object, column: str, most: int = MAX_PAGE) -> tuple[str, ...] | None:
    """A list, or one that was written out as text, as a CSV file holds it. Repeats are dropped."""
    if isinstance(value, str) and (written := _WRITTEN_LIST.fullmatch(value.strip())):
        value = _items_of(written[1], column)
    if is_missing(value):
        return None
    if not isinstance(value, list | tuple):
        raise Rejected(f'{column} is not a list, such as ["a", "b"]', value)
    if len(value) > most:
        raise Rejected(f"{column} has more than {most} items")
    return tuple(dict.fromkeys(filter(None, (to_id(item, column) for item in value)))) or None


def _items_of(text: str, column: str) -> list[object]:
    """As JSON writes them, or Python, or NumPy with spaces between them."""
    try:
        return list(orjson.loads(f"[{text}]"))
    except orjson.JSONDecodeError:
        items: list[object] = [item.strip("'\"") for item in _WRITTEN_ITEM.findall(text)]
    if "..." in items:
        raise Rejected(f"{column} was cut short when it was written", text)
    return items


def to_names(value: object, column: str) -> str | tuple[str, ...] | None:
    """One name or a list. A name may hold commas, so in a text only a list of quoted names counts as one."""
    is_written_list = isinstance(value, str) and value.startswith(('["', "['", "[]")) and value.endswith("]")
    is_list = is_written_list or isinstance(value, list | tuple)
    return to_ids(value, column, MAX_NAMES) if is_list else to_id(value, column)


def to_label(value: object, column: str) -> str | None:
    """Like an id, but a long one is cut, as a referrer's address may be long."""
    return to_id(value[:MAX_ID_LENGTH] if isinstance(value, str) else value, column)


def to_labels(value: object, column: str) -> tuple[str, ...] | None:
    """A list, or one text with `,`, `;` or `|` between them. A list that was written out as text loses its brackets."""
    if isinstance(value, str):
        value = [part.strip().strip("[]'\"") for part in _LABEL_SEPARATOR.split(value, MAX_LABELS)]
    labels = (to_label(part, column) for part in (value[:MAX_LABELS] if isinstance(value, list | tuple) else [value]))
    return tuple(dict.fromkeys(filter(None, labels))) or None


def to_number(value: object, column: str) -> float | None:
    if isinstance(value, str | bytes):
        value = (to_text(value, column) or "").strip()
        if grouped := _THOUSANDS.fullmatch(value):
            value = value.replace("".join(grouped.groups("")), "")
        if _NUMBER.fullmatch(value):
            value = float(value.replace(",", "."))
    if is_missing(value):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise Rejected(f"{column} is not a number", value)
    if not -1e300 < value < 1e300:
        raise Rejected(f"{column} is out of range")
    return float(value)


def fraction_scale(column: str) -> int:
    return 100 if "percent" in column.lower() else 1


def to_fraction(value: object, column: str) -> float | None:
    scale = fraction_scale(column)
    if isinstance(value, str) and value.endswith("%"):
        value, scale = value[:-1], 100
    number = to_number(value, column)
    if number is None:
        return None
    if not 0 <= number / scale <= MAX_FRACTION:
        raise Rejected(f"{column} is not between 0 and {scale}", number)
    return min(number / scale, 1.0)


def to_share(value: object, column: str) -> float | None:
    number = to_number(value, column)
    if number is not None and not 0 <= number <= 1:
        raise Rejected(f"{column} is not between 0 and 1", number)
    return number


def to_amount(value: object, column: str) -> float | None:
    number = to_number(value, column)
    if number is not None and abs(number) > MAX_AMOUNT:
        raise Rejected(f"{column} is out of range", number)
    return number


def units_a_second(column: str) -> int:
    return 1000 if holds_milliseconds(column) else 1


def to_seconds(value: object, column: str) -> float | None:
    if (number := to_number(value, column)) is None:
        return None
    if not 0 <= (seconds := number / units_a_second(column)) <= MAX_ENGAGED_S:
        raise Rejected(f"{column} is negative or too large", number)
    return seconds


def to_flag(value: object, column: str) -> bool | None:
    if is_missing(value):
        return None
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    if isinstance(value, str) and value.lower() in _FLAGS:
        return _FLAGS[value.lower()]
    raise Rejected(f"{column} is neither true nor false", value)
