"""Curves as the paths of an SVG of 100 by 100, with the labels for its axes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from messages.parsing.times import format_time
from ranking.evaluation.timeline import Curves


class Chart(NamedTuple):
    title: str
    paths: dict[str, str]
    levels: list[str]  # from the top
    times: list[str]


def chart(title: str, times_ms: Sequence[int], curves: Curves, style: str = "g") -> Chart | None:
    curves = {name: curve for name, curve in curves.items() if any(value is not None for value in curve)}
    if not curves:
        return None
    top = _round_above(max(value or 0 for curve in curves.values() for value in curve))
    first_ms, span_ms = times_ms[0], times_ms[-1] - times_ms[0]
    places = [100 * (time_ms - first_ms) / span_ms if span_ms else 50 for time_ms in times_ms]
    times = [to_the_minute(time_ms) for time_ms in dict.fromkeys((first_ms, times_ms[-1]))]
    paths = {name: _path(places, curve, top) for name, curve in curves.items()}
    return Chart(title, paths, [format(top * share, style) for share in (1, 0.5, 0)], times)


def to_the_minute(ms: int) -> str:
    return format_time(ms)[:16].replace("T", " ")


def _round_above(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value or 1))
    return next(unit * factor for factor in (1, 2, 4, 6, 8, 10) if unit * factor >= value)


def _path(places: Sequence[float], curve: Sequence[float | None], top: float) -> str:
    """A gap stays open. Each stretch begins with a line of no length, which shows a lone point as a dot."""
    steps = []
    for place, before, value in zip(places, (None, *curve), curve, strict=False):
        if value is not None:
            point = f"{place:.1f} {100 - 100 * value / top:.1f}"
            steps.append(f"M{point}h0" if before is None else f"L{point}")
    return "".join(steps)
