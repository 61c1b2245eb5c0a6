import asyncio

import pytest

from messages.events import Forget
from ranking.state.catalogue import Catalogue
from streams.kafka.accepted import AcceptedWriter
from streams.kafka.clients import Producer
from streams.kafka.journal import JournalReader
from streams.kafka.reading import read_to_end
from streams.worker import history_table
from streams.worker.faust_app import make_app
from streams.worker.history_table import HistoryTable, ShardsContested
from streams.worker.progress import Progress
from tests.timeline import DAY, NOON, view

READERS = [f"reader {number}" for number in range(400)]


class Table:
    """Make it inside an event loop."""

    def __init__(self, kafka, folder):
        app, self.catalogue = make_app(kafka, "workers", folder), Catalogue()
        app.conf.tabledir.mkdir(parents=True)
        self.histories = HistoryTable(app, kafka, self.catalogue)
        self.store, self.shards = app.tables["histories"].data, list(range(kafka.partitions))
        self.journal = JournalReader(kafka, 0)
        self.reopen()

    def reopen(self):
        while self.store._dbs:
            self.store._dbs.popitem()[1].close()
        self.histories.take_over(self.histories.survey(self.shards, self.journal))
        self.histories.open_at(0)

    def read(self, user_ids, day=0):
        for user_id in user_ids:
            pageview = view(user_id, "a", day * 1440, fraction_read=0.5)
            self.histories.find(user_id).add(pageview, self.catalogue.row("a", 0))
        self.histories.save(self.histories.take_changes(0, 0, NOON + day * DAY))

    def known(self):
        self.reopen()
        return [user_id for user_id in READERS if self.histories.peek(user_id).reads]


def test_histories_outlast_a_restart_and_a_compaction(kafka, tmp_path):
    async def run():
        table = Table(kafka, tmp_path)
        table.read(READERS)
        table.reopen()
        for database in table.store._dbs.values():
            database.compact_range(None, None)
        assert table.known() == READERS

    asyncio.run(run())


def test_a_reader_is_dropped_a_year_after_their_last_read(kafka, tmp_path):
    async def run():
        table = Table(kafka, tmp_path)
        table.read(READERS)
        for _ in range(8):
            table.read(READERS[:100], day=364)
        assert table.known() == READERS
        for _ in range(8):
            table.read(READERS[100:110], day=366)
        assert table.known() == READERS[:110]

    asyncio.run(run())
    changelog = {m.key(): m.value() for batch in read_to_end(kafka, kafka.topics.histories) for m in batch}
    assert {key for key, value in changelog.items() if value is None} == {
        f"1:{name}".encode() for name in READERS[110:]
    }


def files_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_copy_that_missed_a_tombstone_is_held_against_the_deletions(kafka, tmp_path):
    async def run():
        table, producer = Table(kafka, tmp_path), Producer(kafka)
        table.read(READERS[:8])
        AcceptedWriter(kafka, producer).put_events(Forget(name, until_ms=NOON) for name in READERS[:5])
        for shard in table.shards:  # all that compaction has left of another worker's saves
            producer.send(kafka.topics.histories, b"0", b"progress", partition=shard)
        producer.flush()
        assert table.known() == READERS[5:8]

    asyncio.run(run())


def test_deleted_readers_and_lost_shards_leave_the_disk(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(history_table, "_COMPACTED_WITHIN_S", 0)

    async def run():
        table = Table(kafka, tmp_path)
        table.read(["leaver"])
        assert b"leaver" in files_in(tmp_path)
        table.histories.find("leaver").clear()
        table.read(["stayer"])
        table.histories.compact_if_due()
        assert table.histories.peek("stayer").reads
        data = b"".join(path.read_bytes() for suffix in ("sst", "log") for path in tmp_path.rglob(f"*.{suffix}"))
        assert (b"leaver" in data, b"stayer" in data) == (False, True)
        table.shards = []
        table.reopen()
        table.histories.drop_other_shards()
        assert b"stayer" not in files_in(tmp_path)

    asyncio.run(run())


def test_a_save_that_another_workers_cuts_into_goes_back_to_the_earlier_progress(kafka, tmp_path, monkeypatch):
    async def run():
        table, other = Table(kafka, tmp_path), Producer(kafka)
        flush = table.histories._producer.flush

        def flush_beside_the_other():
            monkeypatch.undo()
            other.send(kafka.topics.histories, Progress(3).encode(), b"progress", partition=0)
            other.flush()
            flush()

        monkeypatch.setattr(table.histories._producer, "flush", flush_beside_the_other)
        with pytest.raises(ShardsContested):
            table.histories.save(table.histories.take_changes(9, 0, NOON))

    asyncio.run(run())
    last = {m.partition(): m.value() for batch in read_to_end(kafka, kafka.topics.histories) for m in batch}
    assert [Progress.decode(last[shard]).offset for shard in range(4)] == [3, 9, 9, 9]
