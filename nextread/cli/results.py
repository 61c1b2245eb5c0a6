"""What `simulate`, `backtest`, `train` and `evaluate` share: progress, the output file and tables."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from messages.errors import UserError
from messages.events import Event

if TYPE_CHECKING:
    from replay.log import Log
    from serving.text.settings import TextSettings
    from training.networks.fitting import OnStep

_Chunk = TypeVar("_Chunk", bound=Sequence[Event])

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


def counted(chunks: Iterable[_Chunk], bars: Progress, description: str, total: int | None) -> Iterator[_Chunk]:
    task = bars.add_task(description, total=total)
    for chunk in chunks:
        for start in range(0, len(chunk), 4096):
            piece = chunk[start : start + 4096]
            yield piece  # type: ignore[misc]
            bars.advance(task, len(piece))


def training_bar(bars: Progress) -> "OnStep":
    task_of = cache(bars.add_task)

    def on_step(name: str, done: int, steps: int, loss: float) -> None:
        description = f"Training {name}, loss {loss:.2f}"
        bars.update(task_of(name), description=description, completed=done, total=steps, visible=done < steps)

    return on_step


def fetch_encoder_for(log: "Log", text: "TextSettings") -> None:
    """Here, where its progress and its failure show, and only if there is a text to encode."""
    from serving.text.sentences import download

    if log.counts.articles.columns.keys() & {"title", "teaser", "body"}:
        download(text.encoder)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for number, name in enumerate(header):
        table.add_column(name, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    results.print(table)
