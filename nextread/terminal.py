"""Progress and messages on standard error, so that standard output holds only results."""

import logging
from contextlib import suppress

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

# Markup is off because titles, ids and paths are users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def progress_bars() -> Progress:
    return Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )


class ConsoleHandler(logging.Handler):
    """Log lines go above the progress bars instead of through them."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the output may go to a disk that is full
            console.print(self.format(record), soft_wrap=True)
