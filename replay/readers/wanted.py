"""The kind of table that is being read: which columns it needs, and where to count what is found."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path

import pyarrow as pa

from messages.errors import UserError
from messages.page_events import Skip
from messages.parsing.columns import PAGEVIEW_FIELDS, Columns, Match, Place, loose, names_in
from messages.parsing.unused import UnusedFields, unused_fields
from replay.counts import HARMLESS, SUSPICIOUS, TableCounts, as_options, printable
from replay.readers.batch import Batch, Column, example
from replay.readers.files import Part
from replay.readers.nested import column_at, column_or_else


class Misfit(UserError):
    """The file is not of the kind that is wanted."""


@dataclass(frozen=True)
class Wanted:
    kind: str
    columns: Columns
    required: tuple[str, ...]
    counts: TableCounts
    filters: tuple[str, ...] = ()  # a file with such a field may hold no pageview, and so lack their columns
    header: tuple[str, ...] = ()  # for a tracker's files without one

    def select(self, part: Part, names: list[str], paths: Iterable[str] | None = None) -> Selection:
        """`names` are the part's columns, and `paths` the same with what is nested in them."""
        in_folders = {name: value for name, value in part.folder_columns().items() if name not in names}
        match = self.columns.match([*in_folders, *names])
        paths = [*(names if paths is None else paths), *in_folders]
        unused = unused_fields(self.kind, paths, match)
        selection, field = Selection(part.path, match, in_folders, self.counts), self.lacks(match)
        if not selection.columns or (field and match.keys().isdisjoint(self.filters)):
            raise Misfit(f"{part.path} has no {self._how_to_name(field or self.required[0], paths, unused)}")
        if part.is_optional and self.kind == "article" and "title" not in match and _are_of_pageviews(names):
            raise Misfit(f"{part.path} holds pageviews, not articles")
        if repeated := [name for name in selection.columns if names.count(name) > 1]:
            raise UserError(f"{part.path} has more than one column named {repeated[0]}: rename or remove the others")
        self.counts.note_unused(unused)
        return selection

    def lacks(self, fields: Collection[str]) -> str | None:
        found = {*fields, "article_id"} if self.kind == "pageview" and "url" in fields else fields
        return next((field for field in self.required if field not in found), None)

    def skip_unreadable(self, path: Path, reason: str, text: str) -> None:
        self.counts.rows += 1
        self.counts.skip(reason, 1, [example(path, text)])

    def check_usable(self) -> None:
        """Stops where the settings or the files are plainly the wrong ones."""
        counts = self.counts
        if counts.files and len(counts.empty_files) == counts.files:
            raise UserError(f"no {self.kind} could be read: {counts.empty_files[0]} is empty")
        candidates = counts.rows - counts.skipped_as(Skip.OTHER_EVENT, Skip.PING)
        for field, names in self.columns.mapping.items():
            found = set(map(loose, counts.columns.get(field, [])))
            if candidates and counts.columns and found.isdisjoint(map(loose, names.split("|"))):
                raise self.no_such_column(names, field)
        if self.filters and candidates and (lacking := self.lacks(counts.columns)):
            raise UserError(f"no file has a {self._how_to_name(lacking, counts.unused_columns, counts.unused)}")
        faults = {reason: found for reason, found in counts.skipped.items() if reason not in HARMLESS}
        faults = faults or {reason: found for reason, found in counts.skipped.items() if reason in SUSPICIOUS}
        if faults and not counts.accepted:
            reason = max(faults, key=lambda reason: faults[reason].count)
            raise UserError(f"no {self.kind} could be read: {reason}, as in {faults[reason].examples[0]}")

    def no_such_column(self, name: str, purpose: str) -> UserError:
        unused = _listed(self.counts.unused_columns) or "none"
        return UserError(f"no {self.kind} file has the column {name} for {purpose}. Columns not in use: {unused}")

    def _how_to_name(self, field: str, paths: list[str], unused: UnusedFields) -> str:
        advice = f"Name the right one with {as_options(self.kind, UnusedFields([], {field: 'NAME'}))}"
        if field in unused.suggested_columns or "url" in unused.suggested_columns or unused.suggested_tracker:
            advice = f"Try {as_options(self.kind, unused)}"
        return f"column {self.columns.mapping.get(field, field)}. Its columns are {_listed(paths)}. {advice}"


@dataclass(frozen=True)
class Selection:
    """Where the fields are in one part."""

    path: Path
    match: Match
    in_folders: dict[str, str | None]
    counts: TableCounts

    @property
    def columns(self) -> list[str]:
        """Those to read from the part itself."""
        needed = (place.column for places in self.match.values() for place in places)
        return [name for name in dict.fromkeys(needed) if name not in self.in_folders]

    def batch(self, size: int, column_named: Callable[[str], Column]) -> Batch:
        @cache
        def values_at(place: Place) -> Column:
            if place.column in self.in_folders:
                return pa.repeat(pa.scalar(self.in_folders[place.column], pa.string()), size)
            return column_at(column_named(place.column), place.steps)

        for field, places in self.match.items():
            for place in places:
                if not place.steps or _has_a_value(values_at(place)):  # or a mistyped path would go unnoticed
                    self.counts.note_column(field, place.name)
        columns = {field: reduce(column_or_else, map(values_at, places)) for field, places in self.match.items()}
        return Batch(self.path, size, names_in(self.match), columns)


def _listed(names: list[str]) -> str:
    return printable(", ".join(names)[:400])


def _are_of_pageviews(names: list[str]) -> bool:
    return Columns(PAGEVIEW_FIELDS, {}).match(names).keys() >= {"user_id", "timestamp"}


def _has_a_value(column: Column) -> bool:
    return bool((column.count(None) if isinstance(column, list) else column.null_count) < len(column))
