"""What a model version asks of the index: vectors that it lacks, and the neighbours of articles being read."""

import logging
import time
from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats, Longs, Rows
from ranking.engine import Engine
from ranking.sources.neighbours import NEIGHBOURS, ScopedArticle
from ranking.state.clock import HOUR_MS
from serving.text.texts import scope_key
from serving.vectors.cache import VectorCache
from serving.vectors.index import MARS_CANDIDATE, MARS_HISTORY, SEQUENCE, ArticleVectors, IndexUnavailable, VectorIndex

log = logging.getLogger(__name__)

PATIENCE_S = 120
_PAUSE_S = 0.2
_BETWEEN_SEARCHES_S = 1.0
_MOST_TIME_SEARCHING = 0.1  # of Milvus's, however large the archive is
_KEYS_PER_FETCH = 4096
_SEARCHES_PER_ROUND = 64
_PAGEVIEWS_PER_ROUND = 1024
_NEIGHBOURS_LAST_MS = 12 * HOUR_MS


class _Search(NamedTuple):
    place: ScopedArticle
    scope_keys: tuple[int, int]
    history_vector: Floats
    prediction: Floats


_Found = tuple[ArticleVectors, dict[ScopedArticle, list[int]]]


class Lookups:
    """A patient one waits for its answers, so a replay gives the same lists at any speed. Otherwise none waits."""

    def __init__(self, engine: Engine, index: VectorIndex, version: int, cache: VectorCache, patient: bool) -> None:
        self._engine = engine
        self._index = index
        self._version = version
        self._cache = cache
        self._patient = patient
        self._has_waited = False
        self._wanted: dict[int, None] = {}
        self._demand: Counter[ScopedArticle] = Counter()
        self._predictions: dict[ScopedArticle, Floats] = {}
        self._searched_ms: dict[ScopedArticle, int] = {}
        self._pageviews = 0
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[_Found] | None = None
        self._rested_at_s = self._searches_at_s = 0.0

    def need_vectors(self, rows: Rows) -> None:
        lacking = self._cache.lacking(rows)
        if not self._patient:
            self._wanted |= dict.fromkeys(lacking.tolist())
            if len(self._wanted) > 2 * _KEYS_PER_FETCH:  # an archive is arriving; what lists need is asked for again
                self._wanted = dict.fromkeys(list(self._wanted)[-_KEYS_PER_FETCH:])
            return
        deadline_s = time.monotonic() + PATIENCE_S
        while len(lacking):
            try:
                if not self._has_waited:  # a patient switch preloads nothing, so this is the version's first read
                    self._index.wait_for_writes(self._version)
                    self._has_waited = True
                self._cache.put(self._index.fetch(self._version, self._engine.catalogue.facts["key"][lacking]))
            except IndexUnavailable as error:
                log.warning("%s", error)
            if len(lacking := self._cache.lacking(lacking)):
                if time.monotonic() > deadline_s:
                    raise IndexUnavailable(f"{len(lacking)} articles got no vectors in {PATIENCE_S} s")
                time.sleep(0.05)

    def need_neighbours(self, places: list[ScopedArticle], predictions: Floats) -> None:
        """One reader's predicted next article stands in for all who are at the same place."""
        stale_ms = self._engine.clock.now_ms - _NEIGHBOURS_LAST_MS
        for index, place in enumerate(places):
            if self._searched_ms.get(place, 0) <= stale_ms:
                self._demand[place] += 1
                self._predictions[place] = predictions[index]
        self._pageviews += len(places)
        if self._patient and self._pageviews >= _PAGEVIEWS_PER_ROUND:
            self._pageviews = 0
            self._apply(self._search(self._take_searches()))

    def poll(self) -> None:
        """Takes in what the background thread has found, and gives it the next round."""
        if self._patient or (self._running and not self._running.done()):
            return
        if self._running:
            try:
                vectors, neighbours = self._running.result()
                self._cache.put(vectors)
                self._apply(neighbours)
            except IndexUnavailable as error:
                log.warning("%s", error)
            self._running, self._rested_at_s = None, time.monotonic() + _PAUSE_S
        now_s = time.monotonic()
        may_search = self._demand and now_s >= self._searches_at_s
        if (self._wanted or may_search) and now_s >= self._rested_at_s:
            self._wanted = dict.fromkeys(self._cache.lacking(np.fromiter(self._wanted, np.int32)).tolist())
            keys = self._engine.catalogue.facts["key"][list(islice(reversed(self._wanted), _KEYS_PER_FETCH))]
            searches = self._take_searches() if may_search else []
            if may_search:
                self._searches_at_s = now_s + _BETWEEN_SEARCHES_S
            self._running = self._thread.submit(self._look_up, keys, searches)

    def _look_up(self, keys: Longs, searches: list[_Search]) -> _Found:
        vectors, neighbours, began_s = self._index.fetch(self._version, keys), {}, time.monotonic()
        try:
            neighbours = self._search(searches)
        except IndexUnavailable as error:  # the vectors matter more
            log.warning("%s", error)
        self._searches_at_s = max(self._searches_at_s, began_s + (time.monotonic() - began_s) / _MOST_TIME_SEARCHING)
        return vectors, neighbours

    def _take_searches(self) -> list[_Search]:
        places = [place for place, _ in self._demand.most_common(_SEARCHES_PER_ROUND)]
        vectors = self._cache.get(np.array([row for row, _ in places], np.int32))[:, MARS_HISTORY]
        scopes = list(self._engine.scopes)
        searches = [
            _Search(place, (scope_key(scopes[place[1]][0]), scope_key(scopes[place[1]][1])), vector, prediction)
            for place, vector in zip(places, vectors, strict=True)
            if vector.any() and (prediction := self._predictions[place]).any()
        ]
        self._demand.clear()
        self._predictions.clear()
        return searches

    def _search(self, searches: list[_Search]) -> dict[ScopedArticle, list[int]]:
        by_scope: defaultdict[tuple[int, int], list[_Search]] = defaultdict(list)
        for search in searches:
            by_scope[search.scope_keys].append(search)
        found = {}
        for scope_keys, group in by_scope.items():
            # A MARS score is at most the best match with one history article, so good candidates lie near those.
            histories, predictions = (
                np.stack([s.history_vector for s in group]),
                np.stack([s.prediction for s in group]),
            )
            by_mars = self._index.search(self._version, MARS_CANDIDATE, histories, *scope_keys, NEIGHBOURS // 2)
            by_sequence = self._index.search(self._version, SEQUENCE, predictions, *scope_keys, NEIGHBOURS // 2)
            for search, *keys in zip(group, by_sequence, by_mars, strict=True):
                found[search.place] = list(chain.from_iterable(zip_longest(*keys, fillvalue=0)))
        return found

    def _apply(self, found: dict[ScopedArticle, list[int]]) -> None:
        rows_by_key = self._engine.catalogue.rows_by_key
        for place, keys in found.items():
            rows = [rows_by_key[key] for key in keys if key in rows_by_key]
            self._engine.neighbours.put(place, rows)
            self._searched_ms[place] = self._engine.clock.now_ms
            if not self._patient:
                self.need_vectors(np.array(rows, np.int32))
