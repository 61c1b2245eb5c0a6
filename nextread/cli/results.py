"""What `simulate`, `backtest`, `train` and `evaluate` share: the output file and tables."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from rich import box
from rich.console import Console
from rich.table import Table

from messages.errors import UserError

if TYPE_CHECKING:
    from ranking.evaluation.intervals import Interval

results = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


@contextmanager
def output_file(path: Path | None) -> Iterator[BinaryIO | None]:
    """Opened before the work, so a bad path fails at once. A file of that name is replaced only by a whole one."""
    if path is None:
        yield None
        return
    in_place = path.exists() and not path.is_file()  # a pipe or a device
    draft = path if in_place else path.with_name(f"{path.name}.partial")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}") from error
    try:
        with file:
            yield file
        if not in_place:
            draft.replace(path)
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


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
