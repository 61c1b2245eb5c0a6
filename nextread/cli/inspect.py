"""`nextread inspect`"""

from rich.console import Console

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from nextread.cli.log_options import (
    ArticlesOption,
    JsonOption,
    PageviewsOption,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.progress import read_log


@with_input_options
def inspect(
    settings: InputSettings,
    pageviews: PageviewsOption = [],  # noqa: B006 - Typer copies it
    articles: ArticlesOption = [],  # noqa: B006
    as_json: JsonOption = False,
) -> None:
    """Say what log files hold, and which rows would be skipped and why."""
    if not pageviews and not articles:
        raise UserError("give --pageviews, --articles or both")
    with read_log(pageviews, articles, settings) as log:
        if as_json:
            print_json(log.counts)
        else:
            print_counts(log.counts, Console(markup=False, highlight=False, emoji=False), in_full=True)
