"""A worker's own parts in this process, with no journal before them and no topic of lists behind."""

import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.workload import Input, pageviews_in
from messages.events import Event, ModelLive
from messages.recommendations import encode
from ranking.engine import Engine
from serving.models.local_scorer import LocalScorer
from serving.models.switch import Services
from serving.recommender import Recommender
from serving.vectors.embedder import Embedder, TextStore
from serving.vectors.memory_index import MemoryIndex
from serving.waiting import NeverWait
from streams.kafka.clients import KafkaSettings
from streams.kafka.journal import JournalReader
from streams.worker.faust_app import make_app
from streams.worker.history_table import HistoryTable
from tests.running import eventually

_EVENTS_A_CHECKPOINT = 5000  # about a second's worth


def recommender_for(bench: Bench, events: list[Input]) -> Recommender:
    """The index has the vectors of these events' articles."""
    models, index = bench.models, MemoryIndex()
    scorer, manifest = LocalScorer(models.path), models.newest()
    embedder = Embedder(index, scorer, manifest.text, TextStore())
    embedder.note(events)
    embedder.add_version(manifest)
    embedder.finish()
    return Recommender(Engine(), Services(models, scorer, index, NeverWait()), "fused")


def go_live(recommender: Recommender, version: int) -> None:
    recommender.score([ModelLive(version)], lambda _: None)
    eventually(lambda: recommender.switch.poll() or recommender.switch.model, "the model to load")


class WorkerParts:
    def __init__(self, recommender: Recommender, kafka: KafkaSettings, folder: Path) -> None:
        """Call it inside an event loop, which Faust's tables need."""
        self.recommender = recommender
        app = make_app(kafka, "workers", folder)
        app.conf.tabledir.mkdir(parents=True)
        self.histories = HistoryTable(app, kafka, recommender.engine.catalogue)
        self.histories.take_over(self.histories.survey(list(range(kafka.partitions)), JournalReader(kafka, 0)))
        self.histories.open_at(0)
        [self.table] = app.tables.values()

    def handle(self, events: list[Event]) -> None:
        for start in range(0, len(events), _EVENTS_A_CHECKPOINT):
            for batch in self.recommender.batches(events[start : start + _EVENTS_A_CHECKPOINT]):
                for message in self.recommender.lists(self.recommender.score(batch, self.histories.find)):
                    encode(message)
            self.histories.save(self.histories.take_changes(0, 0, self.recommender.engine.clock.now_ms))

    def microseconds_a_pageview(self, events: list[Input]) -> float:
        began_s = time.perf_counter()
        self.handle(events)
        return 1e6 * (time.perf_counter() - began_s) / len(pageviews_in(events))
