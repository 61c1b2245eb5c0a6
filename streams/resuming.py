"""A role that folds the journal goes on from its snapshot, if the journal still holds all that came after."""

from typing import Protocol

from serving.snapshots import Snapshot
from streams.kafka.clients import KafkaSettings
from streams.kafka.journal import JournalReader
from streams.kafka.reading import Pace


class _Folded(Protocol):
    offset: int  # of the first journal entry that it lacks


def resume[State: _Folded](
    snapshot: Snapshot, blank: State, kafka: KafkaSettings, pace: Pace
) -> tuple[State | None, JournalReader]:
    """The saved state with the journal from there, or else None with the journal from its oldest entry."""
    state = snapshot.load(blank)
    journal = JournalReader(kafka, state.offset if state else 0, pace)
    if state and state.offset != journal.offset:  # it has missed withdrawals and deletions
        snapshot.discard()
        state = None
    return state, journal
