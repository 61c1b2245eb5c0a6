"""Nested fields by path, such as `page.url`, `contexts.0.id` or `event_params.page_location`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from messages.errors import UserError

MAX_NESTING = 16
# GA4 keeps each parameter's value under the name of its type.
TYPED_VALUES = ("string_value", "int_value", "double_value", "float_value")
_LEVELS_LISTED = 4

type Steps = tuple[str, ...]


def steps_of(path: str) -> Steps:
    steps = tuple(filter(None, re.split(r"[.\[\]]", path)))
    if len(steps) > MAX_NESTING:
        raise UserError(f"the path {path[:60]}… has more than {MAX_NESTING} steps")
    return steps


def value_at(value: Any, steps: Steps) -> Any:
    """None where the path leads nowhere."""
    for step in steps:
        if isinstance(value, str | bytes):  # warehouses write nested values as JSON text
            try:
                value = orjson.loads(value)
            except orjson.JSONDecodeError:
                return None
        value = value.get(step) if type(value) is dict else _in_list(value, step) if type(value) is list else None
    return value


def _in_list(items: list[Any], step: str) -> Any:
    if step.isdecimal():
        return items[int(step)] if int(step) < len(items) else None
    if not items or type(items[0]) is not dict or "key" not in items[0] or "value" not in items[0]:
        return [item[step] for item in items if type(item) is dict and item.get(step) is not None] or None
    for entry in items:
        if type(entry) is dict and entry.get("key") == step:
            return _untyped(entry.get("value"))
    return None


def _untyped(value: Any) -> Any:
    if type(value) is not dict or value.keys().isdisjoint(TYPED_VALUES):
        return value
    for name in TYPED_VALUES:
        if value.get(name) is not None:
            return value[name]
    return None


def paths_in(fields: Mapping[str, Any], levels: int = _LEVELS_LISTED) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict) and value and levels > 1:
            yield from (f"{name}.{path}" for path in paths_in(value, levels - 1))
        else:
            yield name
