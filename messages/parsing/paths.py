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
        value = _inside(_decoded(value), step)
    return value


def _decoded(value: Any) -> Any:
    """Warehouses write nested values as JSON text."""
    try:
        return orjson.loads(value) if isinstance(value, str | bytes) else value
    except orjson.JSONDecodeError:
        return None


def _inside(value: Any, step: str) -> Any:
    if isinstance(value, dict):
        return value.get(step)
    if not isinstance(value, list):
        return None
    if step.isdecimal():
        return value[int(step)] if int(step) < len(value) else None
    objects = [item for item in value if isinstance(item, dict)]
    if objects and objects[0].keys() >= {"key", "value"}:
        return _untyped(next((entry.get("value") for entry in objects if entry.get("key") == step), None))
    return [item[step] for item in objects if item.get(step) is not None] or None


def _untyped(value: Any) -> Any:
    if not isinstance(value, dict) or value.keys().isdisjoint(TYPED_VALUES):
        return value
    return next((value[name] for name in TYPED_VALUES if value.get(name) is not None), None)


def paths_in(fields: Mapping[str, Any], levels: int = _LEVELS_LISTED) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict) and value and levels > 1:
            yield from (f"{name}.{path}" for path in paths_in(value, levels - 1))
        else:
            yield name
