"""Measurements, and the table that shows them."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    product: Sequence[float]
    yardstick: Sequence[float] = ()
    target: str = ""
    note: str = ""

    @property
    def ratio(self) -> float | None:
        """The product's median over the yardstick's."""
        if self.product and self.yardstick and median(self.yardstick):
            return median(self.product) / median(self.yardstick)
        return None


def markdown(rows: Iterable[Row]) -> str:
    lines = [["measure", "nextread", "yardstick", "ratio", "must reach", "note"], ["---"] * 6]
    for row in rows:
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}×"
        lines.append([row.measure, _spread(row.product), _spread(row.yardstick), ratio, row.target, row.note])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _spread(samples: Sequence[float]) -> str:
    if len(samples) < 2:
        return "".join(map(_figure, samples))
    return f"{_figure(median(samples))} ({_figure(min(samples))} to {_figure(max(samples))})"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
