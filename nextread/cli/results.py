"""The tables that commands print."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from ranking.evaluation.intervals import Interval

results = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for number, name in enumerate(header):
        table.add_column(name, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    results.print(table)


def with_margin(interval: Interval | None, scale: float, style: str, sign: str = "") -> str:
    if interval is None or interval.value is None:
        return "none"
    margin = "" if interval.margin is None else f" ±{interval.margin * scale:{style}}"
    return f"{interval.value * scale:{sign}{style}}{margin}"
