"""Ties clicks, reading and conversions to the lists that were shown, and follows each click for half an hour."""

from collections import OrderedDict, deque
from itertools import chain
from typing import Annotated

import msgspec
import numpy as np

from messages.events import Conversion, Impression, Pageview, stable_key
from messages.experiments import FIRST_TIME, ExperimentSettings
from messages.placements import MAX_PLACEMENTS
from ranking.evaluation.experiment_report import (
    CLUSTERS,
    EVERYONE,
    PLACEMENT,
    PORTAL,
    READERS,
    SUMS,
    Cell,
    ExperimentReport,
    compare,
    control_of,
    group_names,
)
from ranking.evaluation.reader_outcomes import ReaderOutcomes
from ranking.state.clock import SESSION_GAP_MS
from ranking.state.first_reads import FirstReads, has_read, note_read
from ranking.stored import Stored, StoredAs

NO_PORTAL, NO_PLACEMENT = "(no portal)", "(no placement)"
_MOST_PORTALS = 64
_MOST_LISTS = 300_000
_MOST_LISTS_OF_A_READER = 200


class ShownList(msgspec.Struct, array_like=True, gc=False):
    group: str | None = None
    cell: Cell | None = None  # once it has been shown
    clicked: tuple[str, ...] = ()


class Visit(msgspec.Struct, gc=False):
    """What a reader did after one click."""

    clicked_ms: int  # by the event clock
    cell: Cell | None  # once its list has been shown
    click: Pageview
    latest: Pageview
    bounced: bool = True

    def follow(self, view: Pageview) -> None:
        latest = self.latest
        if (view.timestamp_ms, view.article_id) == (latest.timestamp_ms, latest.article_id):
            self.latest = view if (view.engaged_s or 0) > (latest.engaged_s or 0) else latest
        elif latest.timestamp_ms < view.timestamp_ms <= self.click.timestamp_ms + SESSION_GAP_MS:
            self.latest, self.bounced = view, self.bounced and view.article_id == self.click.article_id

    def seconds(self) -> float:
        until_latest_s = (self.latest.timestamp_ms - self.click.timestamp_ms) / 1000
        return min(until_latest_s + (self.latest.engaged_s or 0), SESSION_GAP_MS / 1000)


class Experiment:
    """A click may come before or after its impression, and either may come twice. Readers stand as their keys."""

    settings: Stored[ExperimentSettings]
    _portals: Stored[set[str]]
    _placements: Stored[set[str]]
    _outcomes: Stored[ReaderOutcomes]
    _cells: Stored[dict[Cell, np.ndarray]]
    _lists: Annotated[OrderedDict[int, dict[str, ShownList]], StoredAs(dict[int, dict[str, ShownList]])]
    _list_count: Stored[int]
    _visits: Stored[dict[int, list[Visit]]]
    _endings: Annotated[deque[tuple[int, int]], StoredAs(list[tuple[int, int]])]  # each visit's start and reader
    _sightings: Stored[FirstReads]
    _unmatched: Stored[int]
    _unknown: Stored[int]

    def __init__(self, settings: ExperimentSettings) -> None:
        self.settings = settings
        self._portals, self._placements, self._cells = set(), set(), {}
        self._outcomes = ReaderOutcomes()
        self._lists, self._visits, self._endings = OrderedDict(), {}, deque()
        self._sightings = FirstReads()
        self._list_count = self._unmatched = self._unknown = 0

    def note_first_time_list(self, user_id: str, list_id: str) -> None:
        """The one group that a reader's id does not give away."""
        self._list(stable_key(user_id), list_id).group = FIRST_TIME

    def show(self, impression: Impression) -> None:
        if self.settings.groups and impression.group and impression.group not in group_names(self.settings):
            self._unknown += 1
            return
        reader = stable_key(impression.user_id)
        shown = self._list(reader, impression.recommendation_id)
        if shown.cell:
            return
        dealt = self.settings.group_of(impression.user_id)
        group = (impression.group or shown.group or dealt.name) if dealt else EVERYONE
        portal = _admitted(impression.portal_id or NO_PORTAL, self._portals, _MOST_PORTALS, "(other portals)")
        name = impression.placement or NO_PLACEMENT
        shown.cell = group, portal, _admitted(name, self._placements, MAX_PLACEMENTS + 1, "(other placements)")
        sums, seen = self._sums(shown.cell, reader), self._sightings.seen
        sums["impressions"] += 1
        for count, where in zip(READERS, ("", f"\0{portal}", f"\0\0{shown.cell[PLACEMENT]}"), strict=True):
            sums[count] += note_read(seen, reader, stable_key(group + where))
        if shown.clicked:
            sums["clicks"] += len(shown.clicked)
            self._unmatched -= len(shown.clicked)
            for visit in self._visits.get(reader, ()):
                if visit.click.recommendation_id == impression.recommendation_id:
                    visit.cell = shown.cell

    def follow(self, view: Pageview, now_ms: int) -> None:
        for visit in self._visits.get(stable_key(view.user_id), ()) if self._visits else ():
            visit.follow(view)
        if view.recommendation_id:
            self._click(view, view.recommendation_id, now_ms)
        if view.engaged_s and self._cells and (cell := self._cell_of(view.user_id)):
            reader = stable_key(view.user_id)
            self._sums(cell, reader)["reading_seconds"] += self._outcomes.new_seconds(reader, view)

    def convert(self, conversion: Conversion) -> None:
        reader, cell = stable_key(conversion.user_id), self._cell_of(conversion.user_id, conversion.recommendation_id)
        if cell and self._outcomes.is_new(reader, conversion):
            sums = self._sums(cell, reader)
            sums["conversions"] += 1
            sums["conversion_value"] += conversion.value or 0

    def merge(self, from_id: str, user_id: str) -> None:
        """Someone who subscribes logs in first, so what they were shown before must count for their new id."""
        if earlier := self._lists.pop(stable_key(from_id), None):
            reader = stable_key(user_id)
            own = self._lists.pop(reader, {})
            self._lists[reader] = dict([*own.items(), *earlier.items()][-_MOST_LISTS_OF_A_READER:])
            self._list_count += len(self._lists[reader]) - len(own) - len(earlier)

    def end_visits(self, now_ms: int) -> None:
        """Every click gets the same half hour, or the bounces would be counted sooner than the rest."""
        endings = self._endings
        while endings and (abs(now_ms - endings[0][0]) > SESSION_GAP_MS or len(endings) > _MOST_LISTS):
            clicked_ms, reader = endings.popleft()
            visits = self._visits.get(reader)
            if not visits or visits[0].clicked_ms != clicked_ms:  # the reader was deleted meanwhile
                continue
            if (visit := visits.pop(0)).cell:
                sums = self._sums(visit.cell, reader)
                sums["ended_clicks"] += 1
                sums["bounces"] += visit.bounced
                sums["seconds"] += visit.seconds()
            if not visits:
                del self._visits[reader]

    def forget(self, user_id: str) -> None:
        """The sums stay: they name no one."""
        self._list_count -= len(self._lists.pop(stable_key(user_id), ()))
        self._visits.pop(stable_key(user_id), None)
        self._outcomes.forget(stable_key(user_id))

    def report(self) -> ExperimentReport:
        settings = self.settings
        return ExperimentReport(
            settings.name if settings.groups else None,
            control_of(settings),
            compare(settings, self._cells),
            {portal: compare(settings, self._cells, PORTAL, portal) for portal in sorted(self._portals)},
            self._unmatched,
            self._unknown,
            {name: compare(settings, self._cells, PLACEMENT, name) for name in sorted(self._placements)},
        )

    def _cell_of(self, user_id: str, list_id: str | None = None) -> Cell | None:
        """That of the named list, or else of the reader's latest. None if they have been shown none."""
        reader = stable_key(user_id)
        own = self._lists.get(reader, {})
        for shown in chain([own.get(list_id or "")], reversed(own.values())):
            if shown and shown.cell:
                return shown.cell
        group = dealt.name if (dealt := self.settings.group_of(user_id)) else EVERYONE
        return (group, "", "") if has_read(self._sightings.seen, reader, stable_key(group)) else None

    def _click(self, view: Pageview, list_id: str, now_ms: int) -> None:
        reader = stable_key(view.user_id)
        origin = self._list(reader, list_id)
        if view.article_id in origin.clicked or len(self._visits.get(reader, ())) >= _MOST_LISTS_OF_A_READER:
            return
        origin.clicked += (view.article_id,)
        self._visits.setdefault(reader, []).append(Visit(now_ms, origin.cell, view, view))
        self._endings.append((now_ms, reader))
        if origin.cell:
            self._sums(origin.cell, reader)["clicks"] += 1
        else:
            self._unmatched += 1

    def _list(self, reader: int, list_id: str) -> ShownList:
        while self._list_count > _MOST_LISTS:
            self._list_count -= len(self._lists.popitem(last=False)[1])
        own = self._lists.setdefault(reader, {})
        self._lists.move_to_end(reader)
        if list_id not in own:
            if len(own) < _MOST_LISTS_OF_A_READER:
                self._list_count += 1
            else:
                del own[next(iter(own))]
            own[list_id] = ShownList()
        return own[list_id]

    def _sums(self, cell: Cell, reader: int) -> np.void:
        if cell not in self._cells:
            self._cells[cell] = np.zeros(CLUSTERS, SUMS)
        sums: np.void = self._cells[cell][reader % CLUSTERS]
        return sums


def _admitted(name: str, known: set[str], most: int, others: str) -> str:
    if name not in known and len(known) >= most:
        name = others
    known.add(name)
    return name
