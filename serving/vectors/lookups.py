"""What a model version asks of the index: vectors that it lacks, and the neighbours of articles being read."""

import logging
from collections import Counter, defaultdict
from concurrent.futures import Future
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats, Rows
from ranking.engine import Engine
from ranking.state.clock import HOUR_MS
from ranking.state.neighbours import NEIGHBOURS, ScopedArticle
from serving.text.texts import scope_key
from serving.vectors.cache import VectorCache
from serving.vectors.index import MARS_CANDIDATE, MARS_HISTORY, SEQUENCE, ArticleVectors, IndexUnavailable, VectorIndex
from serving.waiting import Waiting

log = logging.getLogger(__name__)

_PAUSE_S = 0.2
_BETWEEN_SEARCHES_S = 1.0
_MOST_TIME_SEARCHING = 0.1  # of Milvus's, however large the archive is
_KEYS_PER_FETCH = 4096
_SEARCHES_PER_ROUND = 64
_NEIGHBOURS_LAST_MS = 12 * HOUR_MS


class _Search(NamedTuple):
    place: ScopedArticle
    scope_keys: tuple[int, int]
    history_vector: Floats
    prediction: Floats


_Found = tuple[ArticleVectors, dict[ScopedArticle, list[int]]]


class Lookups:
    def __init__(self, engine: Engine, index: VectorIndex, version: int, cache: VectorCache, waiting: Waiting) -> None:
        self._engine = engine
        self._index = index
        self._version = version
        self._cache = cache
        self._waiting = waiting
        self._wanted: dict[int, None] = {}
        self._demand: Counter[ScopedArticle] = Counter()
        self._predictions: dict[ScopedArticle, Floats] = {}
        self._searched_ms: dict[ScopedArticle, int] = {}
        self._pageviews = 0
        self._jobs = waiting.executor()
        self._running: Future[_Found] | None = None
        self._rested_at_s = self._searches_at_s = 0.0

    def want_vectors(self, rows: Rows) -> Rows:
        """Orders those that are lacking, and returns their rows."""
        lacking = self._cache.lacking(rows)
        self._wanted |= dict.fromkeys(lacking.tolist())
        if len(self._wanted) > 2 * _KEYS_PER_FETCH:  # an archive is arriving; what lists need is asked for again
            self._wanted = dict.fromkeys(list(self._wanted)[-_KEYS_PER_FETCH:])
        return lacking

    def wanted_keys(self, most: int) -> list[int]:
        """Of the articles whose vectors were ordered last."""
        keys: list[int] = self._engine.catalogue.facts["key"][list(islice(reversed(self._wanted), most))].tolist()
        return keys

    def need_vectors(self, rows: Rows) -> None:
        """For the batch that is being scored."""
        lacking = self.want_vectors(rows)
        for _ in self._waiting.attempts() if len(lacking) else ():
            self.poll()
            if not len(lacking := self.want_vectors(lacking)):
                break

    def need_neighbours(self, places: list[ScopedArticle], predictions: Floats) -> None:
        """One reader's predicted next article stands in for all who are at the same place."""
        stale_ms = self._engine.clock.now_ms - _NEIGHBOURS_LAST_MS
        for index, place in enumerate(places):
            if self._searched_ms.get(place, 0) <= stale_ms:
                self._demand[place] += 1
                self._predictions[place] = predictions[index]
        self._pageviews += len(places)

    def poll(self) -> None:
        """Takes in what the last job has found, and starts the next."""
        self._collect()
        now_s = self._now_s()
        may_search = self._demand and now_s >= self._searches_at_s
        if (self._wanted or may_search) and not self._running and now_s >= self._rested_at_s:
            self._wanted = dict.fromkeys(self._cache.lacking(np.fromiter(self._wanted, np.int32)).tolist())
            keys = self.wanted_keys(_KEYS_PER_FETCH)
            searches = self._take_searches() if may_search else []
            if may_search:
                self._searches_at_s = now_s + _BETWEEN_SEARCHES_S
            self._running = self._jobs.submit(self._look_up, keys, searches)
            self._collect()

    def _collect(self) -> None:
        if self._running and self._running.done():
            try:
                vectors, neighbours = self._running.result()
                self._cache.put(vectors)
                self._apply(neighbours)
            except IndexUnavailable as error:
                log.warning("%s", error)
            self._running, self._rested_at_s = None, self._now_s() + self._waiting.pause_s(_PAUSE_S)

    def _now_s(self) -> float:
        return self._waiting.now_s(self._pageviews)

    def _look_up(self, keys: list[int], searches: list[_Search]) -> _Found:
        vectors, neighbours, began_s = self._index.fetch(self._version, keys), {}, self._now_s()
        try:
            neighbours = self._search(searches)
        except IndexUnavailable as error:  # the vectors matter more
            log.warning("%s", error)
        self._searches_at_s = max(self._searches_at_s, began_s + (self._now_s() - began_s) / _MOST_TIME_SEARCHING)
        return vectors, neighbours

    def _take_searches(self) -> list[_Search]:
        places = [place for place, _ in self._demand.most_common(_SEARCHES_PER_ROUND)]
        vectors = self._cache.get(np.array([row for row, _ in places], np.int32))[:, MARS_HISTORY]
        scopes = list(self._engine.scopes.numbers)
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
            self.want_vectors(np.array(rows, np.int32))
