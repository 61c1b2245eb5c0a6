"""The values of one decoded message, under our names."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from messages.parsing.columns import Columns
from messages.parsing.values import Rejected

MAX_NESTING = 16


class Fields:
    def __init__(self, fields: object, match: Callable[[tuple[str, ...]], dict[str, str]]) -> None:
        if not isinstance(fields, dict):
            raise Rejected("the message is not a JSON object")
        _check_nesting(fields)
        self._fields = fields
        self.names = match(tuple(fields))

    def optional[Value](self, field: str, convert: Callable[[object, str], Value | None]) -> Value | None:
        name = self.names.get(field)
        return None if name is None else convert(self._fields[name], name)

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


def remembering(columns: Columns) -> Callable[[tuple[str, ...]], dict[str, str]]:
    """A producer sends the same few sets of names. Outsized ones are not kept, so that memory stays bounded."""
    remembered = lru_cache(maxsize=256)(columns.match)
    return lambda names: remembered(names) if sum(map(len, names)) < 4096 else columns.match(names)


def own_names(names: tuple[str, ...]) -> dict[str, str]:
    return {name: name for name in names}
