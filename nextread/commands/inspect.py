"""`nextread inspect`"""

from rich.console import Console

from messages.errors import UserError
from nextread.commands.log_options import (
    ArticleColumnOption,
    ArticlesOption,
    DateOrderOption,
    EncodingOption,
    JsonOption,
    PageviewColumnOption,
    PageviewsOption,
    TimezoneOption,
    input_settings,
    print_counts,
    print_json,
    read_log,
)


def inspect(
    pageviews: PageviewsOption = [],  # noqa: B006 - Typer copies it
    articles: ArticlesOption = [],  # noqa: B006
    timezone: TimezoneOption = None,
    pageview_column: PageviewColumnOption = None,
    article_column: ArticleColumnOption = None,
    date_order: DateOrderOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what log files hold, and which rows would be skipped and why."""
    if not pageviews and not articles:
        raise UserError("give --pageviews, --articles or both")
    settings = input_settings(timezone, pageview_column, article_column, date_order, encoding)
    with read_log(pageviews, articles, settings) as log:
        if as_json:
            print_json(log.counts)
        else:
            print_counts(log.counts, Console(markup=False, highlight=False, emoji=False), in_full=True)
