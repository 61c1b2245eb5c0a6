"""From a batch of events to its lists."""

from collections.abc import Iterator, Sequence

import numpy as np

from messages.events import Article, Event, Pageview
from messages.queries import MAX_LIMIT, ListQuery
from messages.recommendations import Recommendation, Strategy
from ranking.affinity import Affinity
from ranking.arrays import Rows
from ranking.asking import ask, sift
from ranking.candidates import LIST_LENGTH, Candidates, Quotas
from ranking.engine import Engine
from ranking.histories import FindReader, Reader
from ranking.rules.same_story import fingerprint
from ranking.strategies import Ranked, quotas_for
from serving.composer import Policy, Scored, compose
from serving.model import EXPLAINED
from serving.switch import ModelSwitch, Services
from serving.vector_cache import Renumbering, VectorCache

__all__ = ["BATCH_SIZE", "Recommender", "Scored", "chosen_articles", "is_long"]

BATCH_SIZE = 256  # the features of this many lists stay in the processor's cache
_LONG_LIST_QUOTAS = Quotas(width=192, popular_now=80, popular_lately=24, newest=24, at_least=MAX_LIMIT + 20)


class Recommender:
    def __init__(self, engine: Engine, services: Services, strategy: Strategy, patient: bool) -> None:
        self.engine = engine
        self.switch = ModelSwitch(engine, services, patient)
        self.strategy = strategy
        self.policy = Policy()
        self._patient = patient

    def warm_up(self) -> None:
        """Compiles the loops, which takes seconds after an install, before readers wait for them."""
        self.lists(self.rescore([], lambda _: None))
        engine = Engine()
        engine.neighbours.put((0, 0), [])
        candidates = engine.step([], lambda _: None, quotas_for(self.strategy))
        vectors = VectorCache(engine.catalogue, 1)
        vectors.lacking(candidates.histories(1, 0.0).ravel())
        Affinity(1).describe(candidates.views, candidates.lists, *vectors.space(0))
        sift(engine, [ListQuery()], [Pageview("", "", 0)], [Reader()])
        fingerprint(Article("", "A text that is long enough to have a fingerprint"))
        Renumbering()(1, np.zeros((1, 1), np.int32))

    def batches(self, events: Sequence[Event]) -> Iterator[Sequence[Event]]:
        return self.engine.split(events, BATCH_SIZE)

    def score(self, batch: Sequence[Event], find_reader: FindReader, from_ms: int = 0) -> Scored:
        candidates = self.engine.step(batch, find_reader, self._quotas(), from_ms)
        if self.switch.model and not self._patient:
            rows = self.engine.catalogue.rows
            if arrivals := [rows[event.article_id] for event in batch if type(event) is Article]:
                self.switch.model.need_vectors(np.array(arrivals, np.int32))
        return Scored(candidates, self.switch.score(candidates))

    def rescore(self, batch: Sequence[Event], find_reader: FindReader, from_ms: int = 0) -> Scored:
        """For events that the signals have already taken in."""
        candidates = self.engine.revisit(batch, find_reader, self._quotas(), from_ms)
        return Scored(candidates, self.switch.score(candidates))

    def lists(self, scored: Scored) -> list[Recommendation]:
        """One message of the `recommendations` topic for each answered pageview."""
        lengths = np.full(len(scored.candidates.pageviews), LIST_LENGTH, np.int32)
        return compose(self.engine, scored, self.strategy, self.policy, lengths)

    def lists_for(
        self, queries: Sequence[ListQuery], views: list[Pageview], readers: Sequence[Reader]
    ) -> list[Recommendation]:
        """For queries that have the same purpose, and whose lists are all long or all not."""
        lengths = np.array([query.limit for query in queries], np.int32)
        candidates = ask(self.engine, queries, views, readers, self._quotas(is_long(queries[0])))
        if queries[0].purpose == "trending":
            return compose(self.engine, Scored(candidates, None), "popular", self.policy, lengths, promotes=False)
        model = self.switch.score(candidates, int(lengths.max()) + EXPLAINED - LIST_LENGTH)
        return compose(self.engine, Scored(candidates, model), self.strategy, self.policy, lengths)

    def _quotas(self, for_long_lists: bool = False) -> Quotas:
        quotas = _LONG_LIST_QUOTAS if for_long_lists else quotas_for(self.strategy)
        return quotas._replace(category_cap=self.policy.lists.category_cap)


def is_long(query: ListQuery) -> bool:
    return query.limit > Quotas().at_least


def chosen_articles(candidates: Candidates, ranked: Ranked) -> Rows:
    """[lists, length] of article rows, padded with NO_ARTICLE."""
    rows: Rows = np.take_along_axis(candidates.articles, ranked.positions, axis=1) * (ranked.positions >= 0)
    return rows
