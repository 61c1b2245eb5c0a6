"""`nextread replay`"""

import math
import time
from typing import Annotated

import typer

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from nextread.cli.log_options import (
    ArticlesOption,
    ConversionsOption,
    ImpressionsOption,
    JsonOption,
    PageviewsOption,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.cli.service_options import DataDirOption, KafkaOption, kafka_settings
from nextread.progress import read_log
from nextread.terminal import console, progress_bars

SpeedOption = Annotated[str, typer.Option(metavar="N|max", help="A multiple of real time, or max for no waiting.")]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Go on from where the last replay of these files stopped.")
]


@with_input_options
def replay(
    settings: InputSettings,
    pageviews: PageviewsOption = [],  # noqa: B006 - Typer copies it
    articles: ArticlesOption = [],  # noqa: B006
    impressions: ImpressionsOption = [],  # noqa: B006
    conversions: ConversionsOption = [],  # noqa: B006
    data_dir: DataDirOption = None,
    kafka: KafkaOption = None,
    speed: SpeedOption = "max",
    resume: ResumeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Publish log files to their topics, in time order."""
    import platformdirs

    from replay.bookmark import Bookmark
    from replay.fingerprint import fingerprint
    from replay.paced import publish
    from replay.publisher import Publisher
    from streams.kafka.admin import require_topics

    if not (pageviews or articles or impressions or conversions):
        raise UserError("give --pageviews, --articles or both")
    multiple = _parse_speed(speed)
    identity = fingerprint([*pageviews, *impressions, *conversions], articles, settings)
    cluster = kafka_settings(data_dir, kafka)
    require_topics(cluster)
    # A local broker gets another port each time it starts, so its folder names it.
    destination = f"{data_dir.resolve() if data_dir and not kafka else cluster.servers} {cluster.topics.pageviews}"
    bookmark = Bookmark(platformdirs.user_state_path("nextread"), destination, identity)
    start = bookmark.position() if resume else 0

    with read_log(pageviews, articles, settings, impressions, conversions) as log, progress_bars() as bars:
        total = log.event_count
        task = bars.add_task("Publishing", total=total, completed=start)

        def on_confirmed(position: int) -> None:
            bookmark.save(position)
            bars.update(task, completed=position)

        on_confirmed(start)
        began = time.monotonic()
        try:
            published = publish(log.events(), Publisher(cluster), multiple, start, on_confirmed) - start
        except KeyboardInterrupt:
            console.print(f"Stopped after {bookmark.position():,} of {total:,} events. Add --resume to go on.")
            raise
        seconds = time.monotonic() - began

    print_counts(log.counts)
    earlier = f", after {start:,} earlier" if start else ""
    console.print(f"Published {published:,} events in {seconds:.1f} s{earlier}")
    if as_json:
        print_json({"published": published, "resumed_at": start, "seconds": round(seconds, 3), "log": log.counts})


def _parse_speed(text: str) -> float | None:
    if text.lower() == "max":
        return None
    try:
        multiple = float(text.lower().removesuffix("x"))
    except ValueError:
        multiple = math.nan
    if not 0.001 <= multiple < math.inf:
        raise UserError(f"--speed takes a number from 0.001 up, or max, not {text!r}")
    return multiple
