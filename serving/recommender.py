"""From a batch of events to its lists."""

from collections.abc import Iterator, Sequence

import numpy as np

from messages.events import Article, Event, Pageview
from messages.queries import MAX_LIMIT, ListQuery
from messages.recommendations import Recommendation, Strategy
from ranking.arrays import Rows
from ranking.candidates import Candidates
from ranking.engine import AS_IT_CAME, Engine, Moment
from ranking.features.affinity import Affinity
from ranking.queries import candidates_for, sift
from ranking.rules.same_story import fingerprint
from ranking.sources.protocol import LIST_LENGTH, Quotas
from ranking.state.histories import FindReader, Reader
from ranking.strategies import Ranked, quotas_for
from serving.composer import Policy, Scored, compose
from serving.models.model import EXPLAINED
from serving.models.switch import ModelSwitch, Services
from serving.vectors.cache import Renumbering, VectorCache

__all__ = ["BATCH_SIZE", "Recommender", "Scored", "chosen_articles", "is_long"]

BATCH_SIZE = 250  # their features stay in the processor's cache. At 256, all planes would compete for the same lines
_LONG_LIST_QUOTAS = Quotas(width=224, popular_now=80, popular_lately=24, newest=24, at_least=MAX_LIMIT + 20)
_TRENDING_QUOTAS = Quotas(popular_lately=0, newest=0, neighbours=0, follow=0, promoted=0, at_least=0)
_SPARE_FOR_VARIETY = 20


class Recommender:
    def __init__(self, engine: Engine, services: Services, strategy: Strategy) -> None:
        self.engine = engine
        self.switch = ModelSwitch(engine, services)
        self.strategy = strategy
        self.policy = Policy()

    def warm_up(self) -> None:
        """Compiles the loops, which takes seconds after an install, before readers wait for them."""
        self.lists(self.rescore([], lambda _: None))
        engine = Engine()
        engine.neighbours.put((0, 0), [])
        candidates = engine.step([], lambda _: None, quotas_for(self.strategy))
        vectors = VectorCache(engine.catalogue, 1)
        vectors.lacking(candidates.histories(1, 0.0).ravel())
        Affinity(1).describe(candidates.views, candidates.requests, *vectors.space(0))
        sift(engine, [ListQuery()], [Pageview("", "", 0)], [Reader()], distinct_stories=True)
        engine.clock.news_time_at(0)
        fingerprint(Article("", teaser="A text that is long enough to have a fingerprint"))
        Renumbering()(1, np.zeros((1, 1), np.int32))

    def batches(self, events: Sequence[Event]) -> Iterator[Sequence[Event]]:
        return self.engine.split(events, BATCH_SIZE)

    def score(self, batch: Sequence[Event], find_reader: FindReader, moment: Moment = AS_IT_CAME) -> Scored:
        candidates = self.engine.step(batch, find_reader, self._quotas(quotas_for(self.strategy)), moment)
        if self.switch.model:
            rows = self.engine.catalogue.rows
            if arrivals := [rows[event.article_id] for event in batch if type(event) is Article]:
                self.switch.model.want_vectors(np.array(arrivals, np.int32))
        return Scored(candidates, self.switch.score(candidates))

    def fold(self, events: Sequence[Event]) -> None:
        """Takes them in, and answers no one."""
        for batch in self.batches(events):
            self.score(batch, lambda _: None)

    def rescore(self, batch: Sequence[Event], find_reader: FindReader, moment: Moment = AS_IT_CAME) -> Scored:
        """For events that the signals have already taken in."""
        candidates = self.engine.revisit(batch, find_reader, self._quotas(quotas_for(self.strategy)), moment)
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
        if queries[0].purpose == "trending":
            return self._trending(queries, views, readers, lengths)
        quotas = _LONG_LIST_QUOTAS if is_long(queries[0]) else quotas_for(self.strategy)
        candidates = candidates_for(self.engine, queries, views, readers, self._quotas(quotas))
        model = self.switch.score(candidates, int(lengths.max()) + EXPLAINED - LIST_LENGTH)
        return compose(self.engine, Scored(candidates, model), self.strategy, self.policy, lengths)

    def _trending(
        self, queries: Sequence[ListQuery], views: list[Pageview], readers: Sequence[Reader], lengths: Rows
    ) -> list[Recommendation]:
        """Nothing fills these up."""
        most = int(lengths.max()) + _SPARE_FOR_VARIETY
        quotas = self._quotas(_TRENDING_QUOTAS._replace(width=most, popular_now=most))
        scored = Scored(candidates_for(self.engine, queries, views, readers, quotas), None)
        messages = compose(self.engine, scored, "popular", self.policy, lengths, promotes=False)
        for message in messages:
            message.items = [item for item in message.items if item.reason == "trending"]
        return messages

    def _quotas(self, quotas: Quotas) -> Quotas:
        rules = self.policy.lists
        return quotas._replace(category_cap=rules.category_cap, distinct_stories=rules.distinct_stories)


def is_long(query: ListQuery) -> bool:
    return query.limit > Quotas().at_least


def chosen_articles(candidates: Candidates, ranked: Ranked) -> Rows:
    """[lists, length] of article rows, padded with NO_ARTICLE."""
    rows: Rows = np.take_along_axis(candidates.articles, ranked.positions, axis=1) * (ranked.positions >= 0)
    return rows
