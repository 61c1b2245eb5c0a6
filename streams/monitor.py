"""The monitor: online Recall@10 and MRR@10, from the lists that went out and the pageviews that followed them."""

import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event as Flag

import numpy as np
import orjson

from messages.events import Pageview, stable_key
from messages.recommendations import id_in, recommendation_id
from ranking.engine import LIST_LENGTH
from ranking.first_reads import FirstReads
from ranking.questions import OpenQuestions
from serving.snapshots import Snapshot
from streams.journal import JournalReader
from streams.kafka import KafkaSettings
from streams.reading import KafkaUnavailable, Offsets, Partition, TopicReader, value_of
from streams.status import Heartbeat, MonitorStatus, StatusBoard

_MOST_UNCLAIMED_LISTS = 300_000
_PAUSE_S = 0.25
_SNAPSHOT_EVERY_S = 60.0
_NO_LIST = b'{"items": []}'


@dataclass
class _Tally:
    list_offsets: dict[Partition, int]
    journal_offset: int
    unclaimed: dict[str, bytes] = field(default_factory=dict)  # lists by id, until their pageview is reached
    waiting: deque[tuple[int, Pageview, bool]] = field(default_factory=deque)  # journal offset, view, first read
    first_reads: FirstReads = field(default_factory=FirstReads)
    open_questions: OpenQuestions[bytes] = field(default_factory=OpenQuestions)
    questions: int = 0
    hits: int = 0
    reciprocal_ranks: float = 0.0
    missing_lists: int = 0


class Monitor:
    """It reads the pageviews from the journal, where they are already checked and each reader's are in order."""

    def __init__(self, kafka: KafkaSettings, lists_from_ms: int, folder: Path) -> None:
        self._kafka = kafka
        self._lists_from_ms = lists_from_ms
        self._snapshot = Snapshot(folder / "tally.pickle")
        self._offsets = Offsets(kafka, kafka.topics.recommendations)
        self._journal = JournalReader(kafka, 0, lazily=True)
        self._tally: _Tally = self._snapshot.load() or _Tally(dict.fromkeys(self._offsets.partitions, 0), 0)
        if any(self._tally.list_offsets.get(at, 0) < start for at, start in self._offsets.starts().items()):
            self._tally = _Tally(self._offsets.ends(), self._journal.end())  # expired lists are not misses
        self._journal.seek(self._tally.journal_offset)
        self._lists = TopicReader(kafka, self._tally.list_offsets, lazily=True)
        self._board = StatusBoard(kafka)
        self._status = MonitorStatus(0, 0, None, None, 0)

    def run(self, stop: Flag) -> None:
        saved_s = time.monotonic()
        with Heartbeat(self._kafka, "monitor", lambda: self._status):
            while not stop.is_set():
                try:
                    is_behind = self._advance()
                except KafkaUnavailable:
                    is_behind = False
                if time.monotonic() - saved_s > _SNAPSHOT_EVERY_S:
                    self._save()
                    saved_s = time.monotonic()
                stop.wait(0 if is_behind else _PAUSE_S)
            self._save()

    def _advance(self) -> bool:
        """Returns whether there is more to do at once."""
        tally = self._tally
        # In this order: every list that the workers have vouched for then lies before these ends.
        self._board.refresh()
        answered = min((worker.offset for worker in self._board.owners()), default=0)
        ends = self._offsets.ends()
        messages = self._lists.read(0, most=20_000)
        for message in messages:
            tally.unclaimed.setdefault(id_in(value_of(message)), value_of(message))  # the first copy counts
        final_before = answered if self._lists.has_reached(ends) else 0
        progressed = False
        while self._claim_lists(final_before) and self._read_pageviews():
            progressed = True
        if len(tally.unclaimed) > _MOST_UNCLAIMED_LISTS:
            tally.unclaimed = dict(list(tally.unclaimed.items())[-_MOST_UNCLAIMED_LISTS // 2 :])
        self._report()
        return progressed and len(messages) > 1000

    def _read_pageviews(self) -> bool:
        entries = self._journal.read(0)
        views = [(entry.offset, event) for entry in entries for event in entry.events if type(event) is Pageview]
        readers = np.array([stable_key(view.user_id) for _, view in views], np.int64)
        articles = np.array([stable_key(view.article_id) for _, view in views], np.int64)
        first_reads = self._tally.first_reads.note(readers, articles).tolist()
        self._tally.waiting.extend((*view, first) for view, first in zip(views, first_reads, strict=True))
        if entries:
            self._tally.journal_offset = entries[-1].offset + 1
        return bool(entries)

    def _claim_lists(self, final_before: int) -> bool:
        """Takes the waiting pageviews in order. Returns False at one whose list may still come."""
        tally = self._tally
        while tally.waiting:
            offset, view, first_read = tally.waiting[0]
            guess = None
            if view.timestamp_ms >= self._lists_from_ms:
                guess = tally.unclaimed.pop(recommendation_id(view), None)
                if guess is None:
                    if offset >= final_before:
                        return False
                    guess = _NO_LIST
                    tally.missing_lists += first_read  # a repeat may have shared the list of its first copy
            tally.waiting.popleft()
            if earlier := tally.open_questions.advance(view, first_read, guess):
                self._mark(earlier, view.article_id)
        return True

    def _mark(self, message: bytes, read_next: str) -> None:
        listed = [item["article_id"] for item in orjson.loads(message)["items"][:LIST_LENGTH]]
        self._tally.questions += 1
        if read_next in listed:
            self._tally.hits += 1
            self._tally.reciprocal_ranks += 1 / (listed.index(read_next) + 1)

    def _report(self) -> None:
        tally, count = self._tally, self._tally.questions
        recall, mrr = (round(total / count, 4) if count else None for total in (tally.hits, tally.reciprocal_ranks))
        offset = tally.waiting[0][0] if tally.waiting else tally.journal_offset
        self._status = MonitorStatus(offset, count, recall, mrr, tally.missing_lists)

    def _save(self) -> None:
        self._tally.list_offsets = self._lists.positions()
        self._snapshot.save(self._tally)
