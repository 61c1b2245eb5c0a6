"""A steady load on a service, and what must hold after it."""

import threading
from collections import Counter, defaultdict

import numpy as np

from ranking.state.catalogue import Catalogue
from ranking.state.histories import READ
from ranking.state.stored_histories import from_stored
from replay.publisher import Publisher
from streams.kafka.reading import read_to_end
from tests.running import read_counts


class Load(threading.Thread):
    """Publishes steadily until it is told to hurry."""

    def __init__(self, kafka, events):
        super().__init__(daemon=True)
        self._publisher, self._events, self._hurry = Publisher(kafka), events, threading.Event()
        self.start()

    def run(self):
        for start in range(0, len(self._events), 10):
            self._publisher.send(self._events[start : start + 10])
            self._hurry.wait(0.025)
        self._publisher.flush()

    def finish(self):
        self._hurry.set()
        self.join()


def assert_every_pageview_has_a_list(service, pageviews):
    ids = defaultdict(set)
    for message in service.lists():
        ids[message["user_id"], message["article_id"], message["timestamp_ms"]].add(message["recommendation_id"])
        assert len(message["items"]) == 10
    assert ids.keys() == {(view.user_id, view.article_id, view.timestamp_ms) for view in pageviews}
    assert {len(copies) for copies in ids.values()} == {1}


def assert_histories_are_whole(service, pageviews):
    expected, catalogue = defaultdict(set), Catalogue()
    for view in pageviews:
        expected[view.user_id].add((view.timestamp_ms, catalogue.row(view.article_id, 0)))
    stored = {m.key(): m.value() for batch in read_to_end(service.kafka, service.kafka.topics.histories) for m in batch}
    del stored[b"progress"]
    found = {
        key.decode().removeprefix("1:"): sorted(
            np.frombuffer(from_stored(value, catalogue).reads, READ)[["ms", "article"]].tolist()
        )
        for key, value in stored.items()
    }
    assert found == {user_id: sorted(reads) for user_id, reads in expected.items()}


def assert_counts_are_exact(folder, pageviews):
    readers = Counter(article_id for _, article_id in {(view.user_id, view.article_id) for view in pageviews})
    assert all(found == readers for found in read_counts(folder))
