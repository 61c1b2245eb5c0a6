"""Which of a tracker's events are pageviews, and where their fields are: for files and topics alike."""

import re
from collections.abc import Callable, Mapping
from functools import reduce
from operator import and_
from typing import Any

from msgspec.structs import replace

from messages.parsing.columns import PAGEVIEW_FIELDS, Columns, loose
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from messages.parsing.trackers import TRACKERS
from messages.parsing.values import is_missing


def filter_field(column: str) -> str:
    """A column that is filtered on is matched like one of our fields."""
    return f"filter on {column.partition('|')[0]}"


class Condition:
    """On one column of an event. Case does not matter."""

    def __init__(self, column: str, pattern: str) -> None:
        self.field = filter_field(column)
        self.column = column
        self._pattern = re.compile(pattern, re.IGNORECASE | re.DOTALL)

    def holds_for(self, value: object) -> bool:
        text = value.decode(errors="replace") if isinstance(value, bytes) else "" if is_missing(value) else str(value)
        return bool(self._pattern.fullmatch(text))


class PageviewLayout:
    def __init__(self, settings: InputSettings, trusts_units: bool = False) -> None:
        tracker = TRACKERS[settings.tracker]
        self.of_pageviews = _conditions(tracker.pageview_filter, settings.only)
        self.of_pings = _conditions({} if settings.pings else tracker.ping_filter, settings.pings)
        filtered = {condition.field: condition.column for condition in (*self.of_pageviews, *self.of_pings)}
        fields = PAGEVIEW_FIELDS | dict.fromkeys(filtered, ())
        self.columns = Columns(fields, settings.pageview_columns, tracker.columns | filtered)
        self.header = tracker.header
        self._has_own_pings = bool(settings.pings)
        is_in_utc = settings.tracker and "timestamp" not in self.columns.mapping
        self.times = TimeReader(replace(settings, timezone="UTC") if is_in_utc else settings, trusts_units)

    def kinds(self, names: Mapping[str, str], holds: Callable[[Condition], Any]) -> tuple[Any, Any]:
        """Whether it is a pageview, and whether a ping. `holds` answers for one event, or with an array for many."""
        is_ours = names.get("article_id") == "article_id"  # then it need not have the column that is filtered on
        asked = (condition for condition in self.of_pageviews if condition.field in names or not is_ours)
        is_view = reduce(and_, map(holds, asked), True)
        is_ping = reduce(and_, map(holds, self.of_pings), bool(self.of_pings))
        is_both = is_view & is_ping
        return (is_view ^ is_both, is_ping) if self._has_own_pings else (is_view, is_ping ^ is_both)


def _conditions(preset: Mapping[str, str], own: Mapping[str, str]) -> list[Condition]:
    """The user's condition on a column replaces the preset's."""
    named = set(map(loose, own))
    return [
        *(Condition(*pair) for pair in preset.items() if named.isdisjoint(map(loose, pair[0].split("|")))),
        *(Condition(column, "|".join(map(re.escape, values.split("|")))) for column, values in own.items()),
    ]
