"""The options of every command that reads log files, and the counts that each ends with."""

from collections.abc import Callable, Iterator
from inspect import Signature, signature
from typing import Annotated, Any, Literal

import msgspec
import typer
from rich.console import Console

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from messages.parsing.times import format_time
from messages.parsing.trackers import TrackerName
from nextread.settings import load_settings
from nextread.terminal import console
from replay.counts import HARMLESS, SUSPICIOUS, LogCounts, TableCounts, as_options, printable

_PANEL = "Log files"
_FILES = "a file, a folder or a quoted glob. May be given several times."
_MAPPING = "FIELD=COLUMN"
_FILTER = "COLUMN=VALUE"
_FILES_SHOWN = 5

PageviewsOption = Annotated[
    list[str], typer.Option("--pageviews", metavar="PATH", help=f"Pageviews: {_FILES}", rich_help_panel=_PANEL)
]
ArticlesOption = Annotated[
    list[str], typer.Option("--articles", metavar="PATH", help=f"Articles: {_FILES}", rich_help_panel=_PANEL)
]
ImpressionsOption = Annotated[
    list[str],
    typer.Option("--impressions", metavar="PATH", help=f"What pages showed: {_FILES}", rich_help_panel=_PANEL),
]
ConversionsOption = Annotated[
    list[str], typer.Option("--conversions", metavar="PATH", help=f"Conversions: {_FILES}", rich_help_panel=_PANEL)
]
TimezoneOption = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        help="The zone of times that name none, such as Europe/Berlin. UTC if not set.",
        rich_help_panel=_PANEL,
    ),
]
PageviewColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--pageview-column", metavar=_MAPPING, help="Where a field is, such as user_id=visitor.", rich_help_panel=_PANEL
    ),
]
ArticleColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--article-column", metavar=_MAPPING, help="Where a field is, such as title=headline.", rich_help_panel=_PANEL
    ),
]
TrackerOption = Annotated[
    TrackerName | None,
    typer.Option("--tracker", help="The pageviews are this tracker's events.", rich_help_panel=_PANEL),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(
        "--only", metavar=_FILTER, help="The rows that are pageviews, such as event=page_view.", rich_help_panel=_PANEL
    ),
]
PingsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--pings", metavar=_FILTER, help="The rows that add reading time, such as event=ping.", rich_help_panel=_PANEL
    ),
]
TimeFormatOption = Annotated[
    str | None,
    typer.Option("--time-format", help="A pattern such as %d%m%Y, or s, ms, us, ns or excel.", rich_help_panel=_PANEL),
]
DateOrderOption = Annotated[
    Literal["day-first", "month-first"] | None,
    typer.Option("--date-order", help="How to read dates such as 01/02/2024.", rich_help_panel=_PANEL),
]
EncodingOption = Annotated[
    str | None,
    typer.Option("--encoding", help="Of text files, such as cp1252. UTF-8 if not set.", rich_help_panel=_PANEL),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def _input_settings(
    tracker: TrackerOption = None,
    only: OnlyOption = None,
    pings: PingsOption = None,
    timezone: TimezoneOption = None,
    pageview_column: PageviewColumnOption = None,
    article_column: ArticleColumnOption = None,
    date_order: DateOrderOption = None,
    time_format: TimeFormatOption = None,
    encoding: EncodingOption = None,
) -> InputSettings:
    settings = load_settings().input
    return msgspec.structs.replace(
        settings,
        pageview_columns=settings.pageview_columns | named_values("--pageview-column", pageview_column),
        article_columns=settings.article_columns | named_values("--article-column", article_column),
        tracker=tracker or settings.tracker,
        only=settings.only | named_values("--only", only, _FILTER),
        pings=settings.pings | named_values("--pings", pings, _FILTER),
        time_format=time_format or settings.time_format,
        timezone=timezone or settings.timezone,
        date_order=date_order or settings.date_order,
        encoding=encoding or settings.encoding,
    )


def with_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options on how to read logs. Its first parameter gets them, on top of the settings."""
    options = signature(_input_settings).parameters

    def with_inputs(**arguments: Any) -> None:
        command(_input_settings(**{name: arguments.pop(name) for name in options}), **arguments)

    own = list(signature(command).parameters.values())[1:]
    with_inputs.__signature__ = Signature([*own, *options.values()])  # type: ignore[attr-defined]
    with_inputs.__annotations__ = {**command.__annotations__, **_input_settings.__annotations__}
    with_inputs.__name__, with_inputs.__doc__ = command.__name__, command.__doc__
    return with_inputs


def print_counts(counts: LogCounts, to: Console = console, in_full: bool = False) -> None:
    """`in_full` adds the columns and every example. For `--json`, use `msgspec.to_builtins(counts)`."""
    lines = [*_table_lines("Pageviews", counts.pageviews, in_full), *_table_lines("Articles", counts.articles, in_full)]
    for title, table in (("Impressions", counts.impressions), ("Conversions", counts.conversions)):
        lines += _table_lines(title, table, in_full) if table.files else ()
    for line in (*lines, *_summary_lines(counts)):
        to.print(line, soft_wrap=True)


def print_json(result: object) -> None:
    typer.echo(msgspec.json.encode(result))


def named_values(option: str, pairs: list[str] | None, form: str = _MAPPING) -> dict[str, str]:
    mapping = {}
    for pair in pairs or ():
        field, equals, column = map(str.strip, pair.partition("="))
        if not field or not equals:
            raise UserError(f"{option} takes {form}, not {pair!r}")
        mapping[field] = column
    return mapping


def _table_lines(title: str, counts: TableCounts, in_full: bool) -> Iterator[str]:
    files = "1 file" if counts.files == 1 else f"{counts.files:,} files"
    yield f"{title}: {counts.accepted:,} accepted of {counts.rows:,} rows in {files}"
    if in_full:
        columns = (
            field if names == [field] else f"{field} (from {' or '.join(names)})"
            for field, names in counts.columns.items()
        )
        yield f"  columns: {', '.join(columns) or 'none'}"
        if counts.unused_columns:
            yield f"  not used: {printable(', '.join(counts.unused_columns))}"
    if counts.suggested_columns or counts.suggested_tracker:
        yield f"  perhaps: {as_options(title.lower().removesuffix('s'), counts.unused)}"
    for label, paths in (("files left out as not logs", counts.ignored_files), ("empty files", counts.empty_files)):
        if paths:
            more = f" and {len(paths) - _FILES_SHOWN:,} more" if len(paths) > _FILES_SHOWN else ""
            yield f"  {label}: {', '.join(paths[:_FILES_SHOWN])}{more}"
    for verb, by_reason in (("skipped", counts.skipped), ("kept without a value", counts.ignored_values)):
        for reason, found in sorted(by_reason.items(), key=lambda item: -item[1].count):
            yield f"  {found.count:,} {verb}: {reason}"
            if in_full or reason in SUSPICIOUS or reason not in HARMLESS:
                yield from (f"      {example}" for example in found.examples[: None if in_full else 1])


def _summary_lines(counts: LogCounts) -> Iterator[str]:
    if counts.first_pageview_ms is not None and counts.last_pageview_ms is not None:
        yield f"Period: {format_time(counts.first_pageview_ms)} to {format_time(counts.last_pageview_ms)}"
    yield f"Readers: {'about ' if counts.readers_estimated else ''}{counts.readers:,}"
    yield f"Articles read: {counts.articles_read:,}"
    if counts.articles_without_record and counts.articles.files:
        yield f"  {counts.articles_without_record:,} of them are in no article file, so they cannot be recommended"
    if undated := counts.articles_without_publish_time:
        yield f"Articles without a publish time, which arrive with their first pageview: {undated:,}"
