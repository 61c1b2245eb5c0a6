"""`nextread newsletter`"""

import os
import re
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from messages.parsing.times import parse_time
from messages.parsing.values import Rejected
from messages.placements import MAX_LIMIT
from nextread.cli.log_options import JsonOption, print_json, with_input_options
from nextread.cli.results import results
from nextread.cli.service_options import DataDirOption, KafkaOption, kafka_settings
from nextread.output import output_file
from nextread.plan import BACKGROUND_NICENESS
from nextread.settings import load_settings
from nextread.terminal import progress_bars

if TYPE_CHECKING:
    from nextread.web.workers import Workers

_AGO = re.compile(r"(\d{1,5})([hd])")
_UNITS_MS = {"h": 3_600_000, "d": 86_400_000}
_Files = list[str] | None


@with_input_options
def newsletter(
    inputs: InputSettings,
    out: Annotated[Path, typer.Option(dir_okay=False, help="Its name ends in .parquet, .csv or .jsonl.")],
    active_since: Annotated[
        str | None, typer.Option(metavar="TIME", help="For all who have read since then. 7d and 12h count back.")
    ] = None,
    active_until: Annotated[str | None, typer.Option(metavar="TIME", help="The end of that period.")] = None,
    readers: Annotated[
        _Files, typer.Option(metavar="PATH", help="For these: a table with user_id, or a .txt with an id a line.")
    ] = None,
    placement: Annotated[str | None, typer.Option(metavar="NAME", help="Use its settings and rules.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=MAX_LIMIT, help="Else the placement's, or 10.")] = None,
    portal: Annotated[str | None, typer.Option(metavar="ID", help="Else each reader's own.")] = None,
    earlier: Annotated[
        _Files, typer.Option(metavar="PATH", help="Leave out what these newsletters held. May be repeated.")
    ] = None,
    max_share: Annotated[float, typer.Option(min=0.01, max=1, help="Of the mails that one article may be in.")] = 1.0,
    data_dir: DataDirOption = None,
    kafka: KafkaOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a list for the day for each of many readers, from a running service."""
    from nextread.asking import with_workers
    from nextread.newsletter.files import format_of
    from nextread.newsletter.mailing import QUERIES_AT_ONCE, add_active_readers, write_mails
    from nextread.newsletter.recipients import Recipients
    from nextread.web.parameters import Filters

    if bool(active_since) == bool(readers) or (active_until and not active_since):
        raise UserError("Give either --active-since, perhaps with --active-until, or --readers")
    period = _time_ms(active_since, inputs, 0), _time_ms(active_until, inputs, 2**62)
    writing, cluster, began_s = format_of(out), kafka_settings(data_dir, kafka), time.monotonic()
    try:
        filters = Filters(placement=placement, portal_id=portal, limit=limit)
        pattern = filters.query(load_settings().resolved_placements(), purpose="day")
    except Rejected as reason:
        raise UserError(str(reason)) from None

    os.nice(BACKGROUND_NICENESS)

    async def mail(workers: Workers) -> dict[str, int]:
        if active_since:
            await add_active_readers(workers, recipients, *period)
        bars.update(task, description="Ranking", total=len(recipients))
        return await write_mails(
            workers, recipients, pattern, max_share, write, lambda mails: bars.advance(task, mails)
        )

    with closing(Recipients()) as recipients, output_file(out) as file, progress_bars() as bars:
        assert file
        task = bars.add_task("Finding the readers", total=None)
        recipients.add_files(readers or (), inputs)
        recipients.add_earlier_mails(earlier or ())
        with writing(file) as write:
            counts = with_workers(cluster, mail, QUERIES_AT_ONCE)
    seconds = round(time.monotonic() - began_s, 1)
    if as_json:
        print_json(counts | {"seconds": seconds})
    else:
        results.print(
            f"Wrote {counts['mails']:,} mails to {out} in {seconds} s. {counts['short']:,} are short of "
            f"{pattern.limit} items, and the most frequent article is in {counts['with_the_top_article']:,}."
        )


def _time_ms(text: str | None, inputs: InputSettings, default_ms: int) -> int:
    if text and (ago := _AGO.fullmatch(text)):
        return time.time_ns() // 1_000_000 - int(ago[1]) * _UNITS_MS[ago[2]]
    return parse_time(text, inputs.timezone) if text else default_ms
