"""Sorts a tracker's rows into pageviews, pings and other events."""

import re
from functools import partial

import numpy as np

from messages.errors import UserError
from messages.page_events import Skip
from messages.parsing.layout import Condition, PageviewLayout, filter_field
from messages.parsing.settings import InputSettings
from replay.counts import TableCounts, printable
from replay.readers.batch import Batch, Mask, as_array_if_uniform, distinct_values
from replay.readers.wanted import Wanted

_PAGEVIEW = re.compile(r"page[ _-]?view(ed)?", re.IGNORECASE)
_KIND = filter_field("event")


class EventSorter:
    def __init__(self, layout: PageviewLayout, settings: InputSettings, counts: TableCounts) -> None:
        is_told = bool(settings.tracker or settings.only)
        self.filters = tuple(condition.field for condition in layout.of_pageviews if is_told)
        self._layout = layout
        self._settings = settings
        self._counts = counts
        self._kinds: dict[bool, str] = {}  # one that has passed, by whether it says that it is a pageview

    def pageviews_and_pings(self, batch: Batch) -> tuple[Batch, Mask]:
        """Those rows, and which of them are pings."""
        kinds = self._layout.kinds(batch.names, partial(_holds, batch))
        is_view, is_ping = (np.broadcast_to(flags, batch.size) for flags in kinds)
        for reason, mask in ((Skip.OTHER_EVENT, ~(is_view | is_ping)), (Skip.PING, is_ping)):
            self._counts.skip(reason, int(mask.sum()), batch.examples(np.flatnonzero(mask)))
        if not self.filters and _KIND in batch.columns:
            self._refuse_a_mixture(batch, is_view)
        kept = is_view | is_ping
        return (batch, is_ping) if kept.all() else (batch.filter(kept), is_ping[kept])

    def check_filters(self, wanted: Wanted) -> None:
        counts, only = self._counts, self._settings.only
        for column in (*only, *self._settings.pings) if counts.rows else ():
            if filter_field(column) not in counts.columns:
                raise wanted.no_such_column(column, "the filter")
        if only and 0 < counts.skipped_as(Skip.OTHER_EVENT) == counts.rows - counts.skipped_as(Skip.PING):
            asked = " and ".join(map("=".join, only.items()))
            raise UserError(f"no row has {asked}. The first is {counts.skipped[Skip.OTHER_EVENT].examples[0]}")

    def _refuse_a_mixture(self, batch: Batch, is_view: Mask) -> None:
        kinds, indices = distinct_values(as_array_if_uniform(batch.columns[_KIND]))
        for kind in map(kinds.__getitem__, np.unique(indices[is_view])):
            if kind and isinstance(kind, str):
                self._kinds.setdefault(bool(_PAGEVIEW.fullmatch(kind)), kind)
        if len(self._kinds) > 1:
            raise UserError(
                f"{batch.path} holds other events beside pageviews, such as {printable(self._kinds[False][:40])}: "
                f"set --tracker, or --only '{printable(batch.names[_KIND])}={self._kinds[True]}'"
            )


def _holds(batch: Batch, condition: Condition) -> Mask | bool:
    if condition.field not in batch.columns:
        return condition.holds_for(None)
    values, indices = distinct_values(as_array_if_uniform(batch.columns[condition.field]))
    holds: Mask = np.array([condition.holds_for(value) for value in values], bool)[indices]
    return holds
