"""Merges and deletions from the intake's rules to the histories of two shards, with crashes and late handovers."""

from random import Random

import numpy as np
import pytest

from messages.deletions import Deletions
from messages.events import Article, Conversion, Forget, Impression, Merge, Pageview
from messages.parsing.values import Rejected
from ranking.state.bookkeeping import update_histories
from ranking.state.catalogue import Catalogue
from ranking.state.histories import READ, SHOWN, Reader
from ranking.state.stored_histories import from_stored, to_stored
from streams.intake import identities
from streams.intake.admission import ReaderAdmission
from streams.intake.guards import DeletionGuard
from streams.intake.identities import Identities


class Shards:
    """Each reader is a shard, with its own place in the journal."""

    def __init__(self):
        self.intake = ReaderAdmission(Identities({}), DeletionGuard(Deletions()))
        self.journal, self.in_flight, self.stored, self.places, self.now_ms = [], [], {}, {}, 0
        self.catalogue = Catalogue()
        self.catalogue.put(Article("a"), 0, 0)

    def send(self, event):
        self.now_ms += 1
        self.journal += self.intake.admitted(event, self.now_ms)

    def reader(self, name):
        return from_stored(self.stored[name], self.catalogue) if name in self.stored else Reader()

    def work(self, name, saves_its_place=True):
        reader, events = self.reader(name), self.journal[self.places.get(name, 0) :]
        rows = [1] * len(events)
        self.in_flight += update_histories(events, rows, {name: reader}.get, self.catalogue, 0).handovers
        self.stored[name] = to_stored(reader, self.catalogue)
        self.places[name] = len(self.journal) if saves_its_place else self.places.get(name, 0)

    def settle(self, names):
        while self.in_flight or any(self.places.get(name) != len(self.journal) for name in names):
            while self.in_flight:
                self.send(self.in_flight.pop())
            for name in names:
                self.work(name)


@pytest.mark.parametrize("seed", range(40))
def test_every_event_ends_once_in_its_readers_history_or_is_deleted(seed):
    random, names, shards = Random(seed), "uvwxyz", Shards()
    main, expected = {name: name for name in names}, {name: set() for name in names}
    for _ in range(80):
        name, other, action, time_ms = *random.sample(names, 2), random.random(), shards.now_ms + 1
        if action < 0.45:
            shards.send(Pageview(name, "a", time_ms))
            shards.send(Impression(str(time_ms), name, time_ms, article_ids=("a",)))
            shards.send(Conversion(name, time_ms))
            expected[main[name]].add(time_ms)
        elif action < 0.6 and main[other] in (other, main[name]):
            shards.send(Merge(name, other))
            if main[other] != main[name]:
                expected[main[name]] |= expected[other]
                main |= {known: main[name] for known in names if main[known] == other}
        elif action < 0.65:
            shards.send(Forget(name))
            for known in [known for known in names if main[known] == main[name]]:
                main[known], expected[known] = known, set()
            shards.now_ms += 2
        elif action < 0.8 and shards.in_flight:
            shards.send(shards.in_flight.pop(random.randrange(len(shards.in_flight))))
        else:
            shards.work(name, saves_its_place=random.random() < 0.5)
    shards.settle(names)
    for name in names:
        reader, times_ms = shards.reader(name), sorted(expected[name]) if main[name] == name else []
        assert np.frombuffer(reader.reads, READ)["ms"].tolist() == times_ms
        assert sorted(np.frombuffer(reader.shown, SHOWN)["ms"].tolist()) == times_ms
        assert [conversion.timestamp_ms for conversion in reader.conversions] == times_ms
        assert list(reader.other_ids) == [known for known in names if main[known] == name != known]
        assert bool(reader.merged_into) == (main[name] != name)


def test_two_people_on_one_computer_stay_apart_and_ids_have_a_limit(monkeypatch):
    monkeypatch.setattr(identities, "MOST_IDS", 3)
    known = Identities({"browser": "first", "phone": "first"})
    with pytest.raises(Rejected, match="already merged into another reader"):
        known.merge("browser", "second")
    with pytest.raises(Rejected, match="3 ids at most"):
        known.merge("tablet", "first")
    assert (known.all_ids("phone"), known.all_ids("second")) == (["first", "browser", "phone"], ["second"])
