"""Progress and messages on standard error, so that standard output holds only results."""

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
