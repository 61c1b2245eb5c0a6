"""Ties clicks to the lists that were shown, and follows each reader for half an hour after a click."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

import numpy as np

from messages.events import Pageview, stable_key
from messages.experiments import FIRST_TIME, ExperimentSettings, Impression
from ranking.arrays import Records
from ranking.evaluation.experiment_report import (
    CLUSTERS,
    EVERYONE,
    SUMS,
    Cell,
    ExperimentReport,
    compare,
    control_of,
    group_names,
)
from ranking.state.clock import SESSION_GAP_MS
from ranking.state.first_reads import FirstReads, note_read

NO_PORTAL, OTHER_PORTALS = "(no portal)", "(other portals)"
_MOST_PORTALS = 64
_MOST_LISTS = 300_000
_MOST_LISTS_OF_A_READER = 200


@dataclass(slots=True)
class _List:
    group: str | None = None
    cell: Cell | None = None  # once it has been shown
    clicked: tuple[str, ...] = ()


@dataclass(slots=True)
class _Visit:
    """What a reader did after one click."""

    origin: _List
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


@dataclass(slots=True)
class _Reader:
    cluster: int
    lists: dict[str, _List] = field(default_factory=dict)
    visits: list[_Visit] = field(default_factory=list)


class Experiment:
    """A click may come before or after its impression, and either may come twice."""

    def __init__(self, settings: ExperimentSettings) -> None:
        self.settings = settings
        self._groups = set(group_names(settings))
        self._portals: set[str] = set()
        self._cells: dict[Cell, Records] = {}
        self._readers: OrderedDict[str, _Reader] = OrderedDict()
        self._lists = 0
        self._sightings = FirstReads()
        self._endings: deque[tuple[int, _Reader]] = deque()  # one for each visit, in order
        self._unmatched = self._unknown = 0

    def note_first_time_list(self, user_id: str, list_id: str) -> None:
        """The one group that a reader's id does not give away."""
        self._list(self._reader(user_id), list_id).group = FIRST_TIME

    def show(self, impression: Impression) -> None:
        if self.settings.groups and impression.group and impression.group not in self._groups:
            self._unknown += 1
            return
        reader = self._reader(impression.user_id)
        shown = self._list(reader, impression.recommendation_id)
        if shown.cell:
            return
        dealt = self.settings.group_of(impression.user_id)
        group = (impression.group or shown.group or dealt.name) if dealt else EVERYONE
        shown.cell = group, self._portal(impression.portal_id or NO_PORTAL)
        sums, seen, key = self._sums(shown.cell, reader), self._sightings.seen, stable_key(impression.user_id)
        sums["impressions"] += 1
        if note_read(seen, key, stable_key("\0".join(shown.cell))):
            sums["portal_readers"] += 1
            sums["readers"] += note_read(seen, key, stable_key(group))
        if shown.clicked:
            sums["clicks"] += len(shown.clicked)
            self._unmatched -= len(shown.clicked)

    def follow(self, view: Pageview, now_ms: int) -> None:
        if known := self._readers.get(view.user_id):
            for visit in known.visits:
                visit.follow(view)
        if view.recommendation_id:
            self._click(view, view.recommendation_id, now_ms)

    def end_visits(self, now_ms: int) -> None:
        """Every click gets the same half hour, or the bounces would be counted sooner than the rest."""
        while self._endings and (
            abs(now_ms - self._endings[0][0]) > SESSION_GAP_MS or len(self._endings) > _MOST_LISTS
        ):
            reader = self._endings.popleft()[1]
            if reader.visits and (visit := reader.visits.pop(0)).origin.cell:
                sums = self._sums(visit.origin.cell, reader)
                sums["ended_clicks"] += 1
                sums["bounces"] += visit.bounced
                sums["seconds"] += visit.seconds()

    def forget(self, user_id: str) -> None:
        """The sums stay: they name no one."""
        if reader := self._readers.pop(user_id, None):
            self._lists -= len(reader.lists)
            reader.lists, reader.visits = {}, []

    def report(self) -> ExperimentReport:
        experiment = self.settings
        return ExperimentReport(
            experiment.name if experiment.groups else None,
            control_of(experiment),
            compare(experiment, self._cells),
            {portal: compare(experiment, self._cells, portal) for portal in sorted(self._portals)},
            self._unmatched,
            self._unknown,
        )

    def _click(self, view: Pageview, list_id: str, now_ms: int) -> None:
        reader = self._reader(view.user_id)
        origin = self._list(reader, list_id)
        if view.article_id in origin.clicked or len(reader.visits) >= _MOST_LISTS_OF_A_READER:
            return
        origin.clicked += (view.article_id,)
        reader.visits.append(_Visit(origin, view, view))
        self._endings.append((now_ms, reader))
        if origin.cell:
            self._sums(origin.cell, reader)["clicks"] += 1
        else:
            self._unmatched += 1

    def _reader(self, user_id: str) -> _Reader:
        while self._lists > _MOST_LISTS:
            self._lists -= len(self._readers.popitem(last=False)[1].lists)
        if user_id in self._readers:
            self._readers.move_to_end(user_id)
        else:
            self._readers[user_id] = _Reader(stable_key(user_id) % CLUSTERS)
        return self._readers[user_id]

    def _list(self, reader: _Reader, list_id: str) -> _List:
        if list_id not in reader.lists:
            if len(reader.lists) < _MOST_LISTS_OF_A_READER:
                self._lists += 1
            else:
                del reader.lists[next(iter(reader.lists))]
            reader.lists[list_id] = _List()
        return reader.lists[list_id]

    def _portal(self, name: str) -> str:
        if name not in self._portals and len(self._portals) >= _MOST_PORTALS:
            name = OTHER_PORTALS
        self._portals.add(name)
        return name

    def _sums(self, cell: Cell, reader: _Reader) -> np.void:
        if cell not in self._cells:
            self._cells[cell] = np.zeros(CLUSTERS, SUMS)
        sums: np.void = self._cells[cell][reader.cluster]
        return sums
