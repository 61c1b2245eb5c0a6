"""The long steps of a command or of `nextread.backtest`, with their progress bars."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from rich.progress import Progress

from messages.events import Event
from messages.parsing.settings import InputSettings
from nextread.terminal import progress_bars

if TYPE_CHECKING:
    from replay.log import Log
    from replay.readers.files import FilesOrTable
    from serving.text.settings import TextSettings
    from training.progress import OnStep


def read_log(
    pageviews: FilesOrTable,
    articles: FilesOrTable,
    settings: InputSettings,
    impressions: FilesOrTable = (),
    conversions: FilesOrTable = (),
) -> Log:
    """`open_log`, with a progress bar."""
    from replay.log import open_log

    with progress_bars() as bars:
        task = bars.add_task("Reading the log", total=None)

        def show(files_read: int, files: int) -> None:
            bars.update(task, completed=files_read, total=files + 1)  # the last step is the merge

        return open_log(pageviews, articles, settings, show, impressions, conversions)


def counted[Chunk: Sequence[Event]](
    chunks: Iterable[Chunk], bars: Progress, description: str, total: int | None
) -> Iterator[Chunk]:
    task = bars.add_task(description, total=total)
    for chunk in chunks:
        for start in range(0, len(chunk), 4096):
            piece = chunk[start : start + 4096]
            yield piece  # type: ignore[misc]
            bars.advance(task, len(piece))


def training_bar(bars: Progress) -> OnStep:
    task_of = cache(bars.add_task)

    def on_step(name: str, done: int, steps: int, loss: float) -> None:
        description = f"Training {name}, loss {loss:.2f}"
        bars.update(task_of(name), description=description, completed=done, total=steps, visible=done < steps)

    return on_step


def fetch_encoder_for(log: Log, text: TextSettings) -> None:
    """Here, where its progress and its failure show, and only if there is a text to encode."""
    from serving.text.sentences import download

    if log.counts.articles.columns.keys() & {"title", "teaser", "body"}:
        download(text.encoder)
