import asyncio

from ranking.catalogue import Catalogue
from streams.faust_app import make_app
from streams.history_table import HistoryTable
from streams.journal import JournalReader
from streams.reading import read_to_end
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
