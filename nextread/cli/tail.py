"""`nextread tail`"""

import sys
from contextlib import closing, suppress
from itertools import chain, islice, repeat
from typing import Annotated

import typer

from nextread.cli.service_options import DataDirOption, KafkaOption, kafka_settings


def tail(
    data_dir: DataDirOption = None,
    kafka: KafkaOption = None,
    from_beginning: Annotated[bool, typer.Option("--from-beginning", help="Begin with the oldest kept.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    dead_letters: Annotated[bool, typer.Option("--dead-letters", help="Print the rejected messages.")] = False,
    _: Annotated[bool, typer.Option("--json", help="The output is always JSON, one message a line.")] = False,
) -> None:
    """Print the recommendations topic, one JSON message a line."""
    from streams.kafka.admin import require_topics
    from streams.kafka.offsets import Offsets
    from streams.kafka.reading import TopicReader, value_of

    cluster = kafka_settings(data_dir, kafka)
    require_topics(cluster)
    offsets = Offsets(cluster, cluster.topics.dead_letters if dead_letters else cluster.topics.recommendations)
    start = offsets.starts() if from_beginning else offsets.ends()
    with closing(TopicReader(cluster, start)) as reader, suppress(KeyboardInterrupt):
        for message in islice(chain.from_iterable(map(reader.read, repeat(0.2))), limit):
            sys.stdout.buffer.write(value_of(message) + b"\n")
            sys.stdout.buffer.flush()
