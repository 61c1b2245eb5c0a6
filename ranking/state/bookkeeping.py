"""What a batch of events does to the histories of the readers that are kept here."""

from collections.abc import Sequence
from typing import NamedTuple

from messages.events import Conversion, Event, Forget, Handover, Impression, Merge, Pageview
from ranking.state.catalogue import Catalogue
from ranking.state.histories import FindReader, Reader
from ranking.state.stored_histories import from_stored, to_stored


class Updated(NamedTuple):
    asked: list[int]  # which of the pageviews get a list
    readers: list[Reader]  # as they stand at each of those
    handovers: list[Handover]


def update_histories(
    batch: Sequence[Event], articles: list[int], find_reader: FindReader, catalogue: Catalogue, from_ms: int
) -> Updated:
    """`articles` are the rows of the pageviews. Going through the same events again ends in the same histories."""
    updated, number = Updated([], [], []), -1
    for event in batch:
        if type(event) is Pageview:
            number += 1
            if event.sent_as and (merged := find_reader(event.sent_as)) and merged.merged_into:
                merged.merged_ms = max(merged.merged_ms, event.timestamp_ms)  # or it would expire while in use
            if (reader := find_reader(event.user_id)) is not None:
                reader.add(event, articles[number])
                if event.timestamp_ms >= from_ms:
                    updated.asked.append(number)
                    updated.readers.append(reader.copy())
        elif type(event) is Impression:
            if event.article_ids and (reader := find_reader(event.user_id)) is not None:
                reader.show(event, catalogue.listed_rows(event.article_ids))
        elif type(event) is Merge:
            if (reader := find_reader(event.from_id)) is not None:
                updated.handovers.append(_give_up(reader, event, catalogue))
        elif isinstance(event, Conversion | Handover | Forget) and (reader := find_reader(event.user_id)) is not None:
            _apply(event, reader, catalogue)
    return updated


def _give_up(reader: Reader, merge: Merge, catalogue: Catalogue) -> Handover:
    history = to_stored(reader, catalogue)
    reader.clear()
    reader.merged_into, reader.merged_ms = merge.user_id, merge.timestamp_ms
    return Handover(merge.user_id, merge.from_id, merge.request_id, merge.timestamp_ms, history)


def _apply(event: Conversion | Handover | Forget, reader: Reader, catalogue: Catalogue) -> None:
    if isinstance(event, Conversion):
        reader.convert(event)
    elif isinstance(event, Handover):
        reader.absorb(from_stored(event.history, catalogue), event.from_id, event.timestamp_ms)
    else:
        reader.clear()
