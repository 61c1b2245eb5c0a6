"""`nextread reader`"""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from messages.events import Forget, Handover, ReaderEvent
from messages.queries import ExportQuery
from messages.replies import ReaderExport
from nextread.cli.log_options import print_json
from nextread.cli.service_options import DataDirOption, KafkaOption, kafka_settings
from nextread.terminal import progress_bars

if TYPE_CHECKING:
    from streams.kafka.clients import KafkaSettings


def reader(
    user_id: Annotated[str, typer.Argument(metavar="ID", help="Any of the reader's ids.")],
    data_dir: DataDirOption = None,
    kafka: KafkaOption = None,
    _: Annotated[bool, typer.Option("--json", help="The output is always JSON.")] = False,
) -> None:
    """Print all that is stored about a reader: their history, and the events, lists and rejects still in Kafka."""
    from nextread.asking import with_workers

    if not user_id:
        raise typer.BadParameter("the id is empty")
    cluster = kafka_settings(data_dir, kafka)
    answer = with_workers(cluster, lambda workers: workers.ask(ExportQuery(user_id=user_id)))
    kept = msgspec.json.decode(answer.body, type=ReaderExport)
    ids = {user_id, kept.user_id or user_id, *kept.other_ids}
    raw = {
        "events": [*_events(cluster, ids)],
        "lists": [*_lists(cluster, ids)],
        "dead_letters": [*_rejects(cluster, ids)],
    }
    print_json(msgspec.structs.asdict(kept) | raw)


def _events(kafka: KafkaSettings, ids: set[str]) -> Iterator[object]:
    from streams.kafka.journal import JournalReader

    with closing(JournalReader(kafka, 0)) as journal, progress_bars() as bars:
        first = journal.offset
        task = bars.add_task("Searching the journal", total=journal.end() - first)
        for entry in journal.read_to_end():
            own = (event for event in entry.events if isinstance(event, ReaderEvent | Forget) and event.user_id in ids)
            yield from (event for event in own if not isinstance(event, Handover))  # which only repeats the history
            bars.update(task, completed=entry.offset - first)


def _lists(kafka: KafkaSettings, ids: set[str]) -> Iterator[msgspec.Raw]:
    from streams.kafka.reading import read_to_end, value_of

    keys, messages = {name.encode() for name in ids}, read_to_end(kafka, kafka.topics.recommendations)
    return (msgspec.Raw(value_of(message)) for message in chain.from_iterable(messages) if message.key() in keys)


def _rejects(kafka: KafkaSettings, ids: set[str]) -> Iterator[msgspec.Raw]:
    """Those that hold one of the ids as a JSON string, since a rejected message may have it under any name."""
    from streams.kafka.reading import read_to_end, value_of

    encode = msgspec.json.encode
    quoted = [encode(encode(name).decode())[1:-1] for name in ids]
    letters = map(value_of, chain.from_iterable(read_to_end(kafka, kafka.topics.dead_letters)))
    return (msgspec.Raw(letter) for letter in letters if any(name in letter for name in quoted))
