"""The values of one decoded message, under our names."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from messages.parsing.columns import Columns, Match, Place, names_in
from messages.parsing.paths import MAX_NESTING, paths_in, value_at
from messages.parsing.unused import UnusedFields, unused_fields
from messages.parsing.values import Rejected, or_else

_UNUSED_SHOWN = 30  # they are in every heartbeat
_SHAPES_KEPT = 256
_LONGEST_SHAPE = 4096  # characters of its names


class Matcher:
    """A producer sends the same few sets of names, so each is matched once."""

    def __init__(self, kind: str, columns: Columns) -> None:
        self.columns = columns
        self.unused = UnusedFields()  # replaced whole, as a heartbeat's thread reads it
        self.kind = kind
        self._matches: dict[tuple[str, ...], tuple[Match, dict[str, str]]] = {}

    def __call__(self, fields: Mapping[str, Any]) -> tuple[Match, dict[str, str]]:
        shape = tuple(fields)
        if (found := self._matches.get(shape)) is None:
            match = self.columns.match(shape)
            found = match, names_in(match)
            unused = self.unused | unused_fields(self.kind, paths_in(fields), match)
            self.unused = replace(unused, names=unused.names[:_UNUSED_SHOWN])
            if len(self._matches) >= _SHAPES_KEPT:
                self._matches.clear()
            if sum(map(len, shape)) < _LONGEST_SHAPE:
                self._matches[shape] = found
        return found


class Fields:
    def __init__(self, fields: object, matcher: Matcher | None = None) -> None:
        """Without a matcher, the fields have our names."""
        if not isinstance(fields, dict):
            raise Rejected("the message is not a JSON object")
        _check_nesting(fields)
        self._fields = fields
        self._match, self.names = matcher(fields) if matcher else ({name: [Place(name, name)] for name in fields}, {})

    def raw(self, field: str) -> object:
        return self.optional(field, lambda value, _: value)

    def optional[Value](self, field: str, convert: Callable[[object, str], Value | None]) -> Value | None:
        if (places := self._match.get(field)) is None:
            return None
        name, column, steps = places[0]
        value = value_at(self._fields[column], steps) if steps else self._fields[column]
        for other in places[1:]:
            value = or_else(value, value_at(self._fields[other.column], other.steps))
        return convert(value, name)

    def side[Value](self, field: str, convert: Callable[[object, str], Value | None]) -> Value | None:
        """Trackers put all sorts under these names, and no message is worth losing for it."""
        try:
            return self.optional(field, convert)
        except Rejected:
            return None

    def required[Value](self, field: str, convert: Callable[[object, str], Value | None]) -> Value:
        value = self.optional(field, convert)
        if value is None:
            raise Rejected(f"{self.names.get(field, field)} is missing")
        return value


def _check_nesting(fields: dict[str, Any]) -> None:
    level: list[Any] = [fields]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise Rejected(f"the message is nested more than {MAX_NESTING} levels deep")
