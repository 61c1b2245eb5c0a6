"""Where a worker stands in the journal. Each offset is that of the next entry.

    saved <= answered <= folded

An entry is folded once the live signals hold it, answered once this worker's shards have its histories and its lists
have gone out, and saved once Kafka has both. Taking over a shard that is behind sets `answered` back, but not `folded`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streams.kafka.journal import Entry, position_after


class ShardCheckpoint(NamedTuple):
    offset: int
    position: int  # in the inputs; 0 if no entry has said


class WorkerOffsets:
    def __init__(self, folded: int, in_snapshot: int | None) -> None:
        self.folded = self.answered = self.saved = folded
        self._position = 0
        self._in_snapshot = in_snapshot

    @property
    def has_unsaved(self) -> bool:
        return self.answered != self.saved

    @property
    def is_snapshot_stale(self) -> bool:
        return self.folded != self._in_snapshot

    def is_folded(self, entry: Entry) -> bool:
        return entry.offset < self.folded

    def note_folded(self, offset: int) -> None:
        """Without shards, so that there is nothing to answer or to save."""
        self.folded = self.answered = self.saved = offset

    def note_answered(self, entries: Sequence[Entry]) -> None:
        self.answered = entries[-1].offset + 1
        self.folded = max(self.folded, self.answered)
        self._position = position_after(entries, self._position)

    def take_over(self, shard_offsets: Iterable[int]) -> None:
        """Goes back to the shard that is furthest behind. It cannot skip ahead, as the signals need every entry."""
        self.answered = self.saved = min([self.folded, *shard_offsets])
        self._position = 0

    def checkpoint(self) -> ShardCheckpoint:
        return ShardCheckpoint(self.answered, self._position)

    def note_saved(self, checkpoint: ShardCheckpoint) -> None:
        self.saved = checkpoint.offset

    def note_snapshot(self) -> None:
        self._in_snapshot = self.folded
