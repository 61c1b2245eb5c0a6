"""The histories of this worker's readers: a Faust table, with the readers of the moment cached in front of it.

Readers are sharded by the changelog's partitions. Each shard also stores how far into the journal it has come.
"""

import time
from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

import faust

from messages.events import shard_of, stable_key
from messages.queries import ActiveReadersQuery
from messages.replies import ActiveReaders
from ranking.state.catalogue import Catalogue
from ranking.state.histories import REMEMBERED_MS, Reader
from ranking.state.stored_histories import decode_history, from_stored, to_stored
from streams.kafka.accepted import AcceptedReader
from streams.kafka.admin import shard_count
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.journal import JournalReader
from streams.kafka.offsets import Offsets
from streams.kafka.reading import require_readable
from streams.worker.faust_internals import TablePartition, assign_only
from streams.worker.progress import PROGRESS_KEY, Progress, progress_between

_READER_PREFIX = b"1:"  # the format's version; it also keeps every id apart from the other keys
# These two are in the local copy only.
_WRITTEN_TO_KEY = b"written-to"  # the changelog's end after this worker's last save
_COMPACT_AT_KEY = b"compact-at"  # in seconds, by when deleted histories are to leave RocksDB's files
_COMPACTED_WITHIN_S = 86_400
_CACHED_READERS = 50_000
_SWEPT_A_SAVE = 32  # readers of each shard
_SCANNED_AT_ONCE = 500
# No "ttl": once a database has been opened again, compactions take a value's last bytes for its age and drop it.
_ROCKSDB = {
    "write_buffer_size": 4 * 2**20,
    "block_cache_size": 8 * 2**20,
    "block_cache_compressed_size": 2**20,
    "bloom_filter_size": 10,
    "max_open_files": 100,
}


class ShardsContested(Exception):
    """Another worker has written to them, so one of the two has been put out of the group."""


class Changes(NamedTuple):
    readers: dict[str, Reader]
    progress: dict[int, Progress]
    now_ms: int


class Survey(NamedTuple):
    """The state of some shards, as Faust has recovered them."""

    partitions: dict[int, TablePartition]
    progress: dict[int, Progress]
    changelog_ends: dict[int, int]
    undisturbed: set[int]  # nothing has happened to them without this worker
    deleted: dict[str, int]  # stored readers whose reads up to this time were deleted


class HistoryTable:
    def __init__(self, app: faust.App, kafka: KafkaSettings, catalogue: Catalogue) -> None:
        self.topic = kafka.topics.histories
        self.progress: dict[int, Progress] = {}  # of each shard that this worker has
        self.shard_count = shard_count(kafka)
        require_readable(kafka, self.topic)  # aiokafka would only warn, for as long as the topic is empty
        self._kafka = kafka
        self._offsets = Offsets(kafka, self.topic)
        partitions = len(self._offsets.partitions)
        changelog = app.topic(self.topic, partitions=partitions, acks=False, allow_empty=True, maxsize=131_072)
        self._table = app.Table(
            "histories", changelog_topic=changelog, key_type=bytes, value_type=bytes, options=dict(_ROCKSDB)
        )
        assign_only(app, self.shard_count)
        self._producer = Producer(kafka)
        self._catalogue = catalogue
        self._partitions: dict[int, TablePartition] = {}
        self._changelog_ends: dict[int, int] = {}
        self._open: set[int] = set()
        self._swept_to: dict[int, bytes] = {}
        self._cache: OrderedDict[str, Reader] = OrderedDict()
        self._changed: dict[str, Reader] = {}

    @property
    def position(self) -> int:
        return min((progress.position for progress in self.progress.values()), default=0)

    def survey(self, partitions: list[int], journal: JournalReader) -> Survey:
        """May run in a thread.

        A copy that has been away may have missed tombstones, which Kafka drops in time, and a shard may have missed
        deletions in the journal. So those are held against the list of all deletions.
        """
        shards = {shard: TablePartition(self._table, shard) for shard in partitions}
        ends, start, end = self._ends(), journal.start(), journal.end()
        survey = Survey(shards, {}, ends, set(), {})
        for shard, partition in shards.items():
            saved = Progress.decode(partition.get(PROGRESS_KEY))
            is_in_journal = saved.journal in ("", journal.identity) and start <= saved.offset <= end
            survey.progress[shard] = Progress(
                saved.offset if is_in_journal else start, saved.position, journal.identity
            )
            if is_in_journal and int(partition.get(_WRITTEN_TO_KEY) or 0) == ends[shard]:
                survey.undisturbed.add(shard)
        if (disturbed := shards.keys() - survey.undisturbed) and (deletions := AcceptedReader(self._kafka).deletions()):
            user_ids = (_user_id(key) for shard in disturbed for key, _ in _stored(shards[shard], _READER_PREFIX))
            survey.deleted.update({name: ms for name in user_ids if (ms := deletions.get(stable_key(name)))})
        return survey

    def take_over(self, survey: Survey) -> None:
        self._partitions, self.progress, self._changelog_ends = (
            survey.partitions,
            survey.progress,
            survey.changelog_ends,
        )
        self._cache.clear()
        self._changed.clear()
        for user_id, until_ms in survey.deleted.items():
            reader = self._load(self.shard_of(user_id), user_id)
            reader.drop_before(until_ms + 1)
            self._changed[user_id] = Reader() if reader.is_empty() else reader

    def shard_of(self, user_id: str) -> int:
        return shard_of(user_id, self.shard_count)

    def open_at(self, offset: int) -> None:
        """`find` then gives only the readers whose shards have not yet passed this journal offset."""
        self._open = {shard for shard, progress in self.progress.items() if progress.offset <= offset}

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

    def active_readers(self, shard: int, query: ActiveReadersQuery) -> ActiveReaders:
        """As of the last save."""
        stored = _stored(self._partitions[shard], _READER_PREFIX + query.start.encode())
        period, scanned = (query.since_ms, query.until_ms), islice(stored, _SCANNED_AT_ONCE)
        active = [_user_id(key) for key, value in scanned if decode_history(value).has_read_between(*period)]
        return ActiveReaders(active, next((_user_id(key) for key, _ in stored), None))

    def take_changes(self, offset: int, position: int, now_ms: int) -> Changes:
        """Call it only after the previous changes have been saved, as only then may the cache let go of them."""
        while len(self._cache) > _CACHED_READERS:
            self._cache.popitem(last=False)
        changed, self._changed = self._changed, {}
        self._cache.update(changed)
        self.progress = {
            shard: saved if saved.offset >= offset else Progress(offset, position or saved.position, saved.journal)
            for shard, saved in self.progress.items()
        }
        return Changes({user_id: reader.copy() for user_id, reader in changed.items()}, self.progress, now_ms)

    def save(self, changes: Changes) -> None:
        """May run in a thread. A shard's progress follows its histories, so whatever part survives a crash is true."""
        values: dict[int, dict[bytes, bytes | None]] = {
            shard: dict.fromkeys(self._long_absent(shard, changes.now_ms)) for shard in changes.progress
        }
        for user_id, reader in changes.readers.items():
            stored = None if reader.is_empty() else to_stored(reader, self._catalogue)  # a tombstone if deleted
            values[self.shard_of(user_id)][_READER_PREFIX + user_id.encode()] = stored
        for shard, progress in changes.progress.items():
            values[shard][PROGRESS_KEY] = progress.encode()
        self._write_changelog(values)
        for shard, written in values.items():
            partition, end = self._partitions[shard], self._changelog_ends[shard]
            local: dict[bytes, bytes | None] = {_WRITTEN_TO_KEY: str(end).encode()}
            if None in written.values() and not partition.get(_COMPACT_AT_KEY):
                local[_COMPACT_AT_KEY] = str(int(time.time()) + _COMPACTED_WITHIN_S).encode()
            partition.write(written | local, end)

    def compact_if_due(self) -> None:
        """May run in a thread."""
        for partition in self._partitions.values():
            if (due_s := partition.get(_COMPACT_AT_KEY)) and time.time() >= int(due_s):
                partition.delete(_COMPACT_AT_KEY)
                partition.compact()

    def drop_other_shards(self) -> None:
        """Their copies here would keep the readers that their new worker deletes."""
        for shard in set(range(self.shard_count)) - self._partitions.keys():
            TablePartition(self._table, shard).remove()

    def _write_changelog(self, values: dict[int, dict[bytes, bytes | None]]) -> None:
        before, ends = self._changelog_ends, self._ends()
        if contested := [shard for shard in values if ends[shard] != before[shard]]:
            raise ShardsContested(contested)
        for shard, records in values.items():
            for key, value in records.items():
                self._producer.send(self.topic, value, key, partition=shard)
        self._producer.flush()
        self._changelog_ends = ends = self._ends()
        if contested := [shard for shard, records in values.items() if ends[shard] != before[shard] + len(records)]:
            self._rewind(contested, before)
            raise ShardsContested(contested)

    def _rewind(self, shards: list[int], starts: dict[int, int]) -> None:
        """A worker that was paused in the middle of a save has put old histories over newer ones.

        Going through the journal again from the earlier of the two workers' progress mends them.
        """
        for shard in shards:
            at = self.topic, shard
            saved = progress_between(self._kafka, {at: starts[shard]}, {at: self._changelog_ends[shard]})
            self._producer.send(self.topic, min(p for _, p in saved).encode(), PROGRESS_KEY, partition=shard)
        self._producer.flush()

    def _long_absent(self, shard: int, now_ms: int) -> list[bytes]:
        """Among the next few readers of a sweep that goes round and round the shard."""
        stored = _stored(self._partitions[shard], self._swept_to.get(shard, _READER_PREFIX))
        readers = list(islice(stored, _SWEPT_A_SAVE))
        self._swept_to[shard] = readers[-1][0] if len(readers) == _SWEPT_A_SAVE else _READER_PREFIX
        return [key for key, value in readers if decode_history(value).active_ms() < now_ms - REMEMBERED_MS]

    def _load(self, shard: int, user_id: str) -> Reader:
        stored = self._partitions[shard].get(_READER_PREFIX + user_id.encode())
        return from_stored(stored, self._catalogue) if stored else Reader()

    def _ends(self) -> dict[int, int]:
        return {shard: end for (_, shard), end in self._offsets.ends().items()}


def _stored(partition: TablePartition, first_key: bytes) -> Iterator[tuple[bytes, bytes]]:
    return takewhile(lambda item: item[0].startswith(_READER_PREFIX), partition.scan(first_key))


def _user_id(key: bytes) -> str:
    return key.removeprefix(_READER_PREFIX).decode()
