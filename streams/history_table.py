"""The histories of this worker's readers: a Faust table, with the readers of the moment cached in front of it.

Readers are sharded by the changelog's partitions. Each shard also stores how far into the journal it has come.
"""

from collections import OrderedDict
from typing import NamedTuple

import faust

from messages.errors import UserError
from messages.events import shard_of
from ranking.catalogue import Catalogue
from ranking.histories import REMEMBERED_MS, Reader, from_stored, latest_stored_ms, to_stored
from streams.faust_internals import TablePartition
from streams.kafka import KafkaSettings, Producer
from streams.reading import Offsets

_PROGRESS_KEY = b"progress"
_READER_PREFIX = b"1:"  # the format's version; it also keeps every id apart from the keys of Faust and of progress
_CACHED_READERS = 50_000
_SWEPT_A_SAVE = 32  # readers of each shard
# No "ttl": once a database has been opened again, compactions take a value's last bytes for its age and drop it.
_ROCKSDB = {
    "write_buffer_size": 4 * 2**20,
    "block_cache_size": 8 * 2**20,
    "block_cache_compressed_size": 2**20,
    "bloom_filter_size": 10,
    "max_open_files": 100,
}


class Changes(NamedTuple):
    readers: dict[str, Reader]
    progress: dict[int, int]
    now_ms: int


class HistoryTable:
    def __init__(self, app: faust.App, kafka: KafkaSettings, catalogue: Catalogue) -> None:
        self.topic = kafka.topics.histories
        self.progress: dict[int, int] = {}  # for each shard that this worker has, the next journal offset
        self._offsets = Offsets(kafka, self.topic)
        self._shard_count = len(self._offsets.partitions)
        changelog = app.topic(self.topic, partitions=self._shard_count, acks=False, allow_empty=True, maxsize=131_072)
        self._table = app.Table(
            "histories", changelog_topic=changelog, key_type=bytes, value_type=bytes, options=dict(_ROCKSDB)
        )
        self._producer = Producer(kafka)
        self._catalogue = catalogue
        self._partitions: dict[int, TablePartition] = {}
        self._changelog_ends: dict[int, int] = {}
        self._open: set[int] = set()
        self._swept_to: dict[int, bytes] = {}
        self._cache: OrderedDict[str, Reader] = OrderedDict()
        self._changed: dict[str, Reader] = {}

    def take_over(self, shards: list[int]) -> None:
        """Call it once Faust has recovered these shards."""
        self._partitions = {shard: TablePartition(self._table, shard) for shard in shards}
        self.progress = {shard: int(part.get(_PROGRESS_KEY) or 0) for shard, part in self._partitions.items()}
        self._changelog_ends = self._ends()
        self._cache.clear()
        self._changed.clear()

    def shard_of(self, user_id: str) -> int:
        return shard_of(user_id, self._shard_count)

    def open_at(self, offset: int) -> None:
        """`find` then gives only the readers whose shards have not yet passed this journal offset."""
        self._open = {shard for shard, progress in self.progress.items() if progress <= offset}

    def find(self, user_id: str) -> Reader | None:
        """The reader is taken to be changed."""
        reader = self._changed.get(user_id)
        if reader is None and (shard := self.shard_of(user_id)) in self._open:
            reader = self._cache.pop(user_id) if user_id in self._cache else self._load(shard, user_id)
            self._changed[user_id] = reader
        return reader

    def peek(self, user_id: str) -> Reader | None:
        """A copy, or None if the shard is another worker's."""
        shard = self.shard_of(user_id)
        if shard not in self._partitions:
            return None
        reader = self._changed.get(user_id) or self._cache.get(user_id)
        return reader.copy() if reader else self._load(shard, user_id)

    def take_changes(self, offset: int, now_ms: int) -> Changes:
        """Call it only after the previous changes have been saved, as only then may the cache let go of them."""
        while len(self._cache) > _CACHED_READERS:
            self._cache.popitem(last=False)
        changed, self._changed = self._changed, {}
        self._cache.update(changed)
        self.progress = {shard: max(progress, offset) for shard, progress in self.progress.items()}
        return Changes({user_id: reader.copy() for user_id, reader in changed.items()}, self.progress, now_ms)

    def save(self, changes: Changes) -> None:
        """May run in a thread. A shard's progress follows its histories, so whatever part survives a crash is true."""
        values: dict[int, dict[bytes, bytes | None]] = {
            shard: dict.fromkeys(self._long_absent(shard, changes.now_ms)) for shard in changes.progress
        }
        for user_id, reader in changes.readers.items():
            stored = to_stored(reader, self._catalogue) if reader.reads else None  # a tombstone for a deleted reader
            values[self.shard_of(user_id)][_READER_PREFIX + user_id.encode()] = stored
        ends = self._ends()
        for shard, progress in changes.progress.items():
            if ends[shard] != self._changelog_ends[shard]:
                raise UserError(f"Another worker has written to shard {shard}; this one starts again")
            values[shard][_PROGRESS_KEY] = str(progress).encode()
            for key, value in values[shard].items():
                self._producer.send(self.topic, value, key, partition=shard)
        self._producer.flush()
        for shard, written in values.items():
            self._changelog_ends[shard] += len(written)
            self._partitions[shard].write(written, self._changelog_ends[shard])

    def _long_absent(self, shard: int, now_ms: int) -> list[bytes]:
        """Among the next few readers of a sweep that goes round and round the shard."""
        stored = self._partitions[shard].scan(self._swept_to.get(shard, _READER_PREFIX), _SWEPT_A_SAVE)
        readers = [(key, value) for key, value in stored if key.startswith(_READER_PREFIX)]
        self._swept_to[shard] = readers[-1][0] if len(readers) == _SWEPT_A_SAVE else _READER_PREFIX
        return [key for key, value in readers if latest_stored_ms(value) < now_ms - REMEMBERED_MS]

    def _load(self, shard: int, user_id: str) -> Reader:
        stored = self._partitions[shard].get(_READER_PREFIX + user_id.encode())
        return from_stored(stored, self._catalogue) if stored else Reader()

    def _ends(self) -> dict[int, int]:
        return {shard: end for (_, shard), end in self._offsets.ends().items()}
