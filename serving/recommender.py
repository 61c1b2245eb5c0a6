"""From a batch of events to its lists."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from messages.events import Article, Event, Impression, Pageview
from messages.experiments import ExperimentSettings
from messages.placements import MAX_LIMIT
from messages.queries import ListQuery
from messages.recommendations import Recommendation, Strategy
from ranking.arrays import Rows
from ranking.candidates import Candidates
from ranking.day import DAY_QUOTAS, day_scores
from ranking.engine import AS_IT_CAME, Engine, Moment
from ranking.features.affinity import Affinity
from ranking.queries import candidates_for, sift
from ranking.rules.same_story import fingerprint
from ranking.sources.protocol import LIST_LENGTH, NO_SOURCES, Quotas
from ranking.state.histories import FindReader, Reader
from ranking.strategies import Ranked, quotas_for
from serving.composer import Policy, Scored, compose
from serving.models.model import EXPLAINED
from serving.models.switch import ModelSwitch, Services
from serving.vectors.cache import Renumbering, VectorCache

__all__ = ["BATCH_SIZE", "Recommender", "Scored", "chosen_articles", "kind_of"]

BATCH_SIZE = 250  # their features stay in the processor's cache. At 256, all planes would compete for the same lines
_LONG_LIST_QUOTAS = Quotas(width=224, popular_now=80, popular_lately=24, newest=24, at_least=MAX_LIMIT + 20)
_SPARE_FOR_VARIETY = 20
_NARROWEST_PAGE = 16
# A page keeps every article that may be shown.
_PAGE_RULES = {"category_cap": 0, "distinct_stories": False, "paywalled_share": 1, "subscriber_paywalled_share": 1}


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
        sift(engine, [ListQuery()], [Pageview("", "", 0)], [Reader()], self.policy.lists)
        _warm_up_pages()
        fingerprint(Article("", teaser="A text that is long enough to have a fingerprint"))
        Renumbering()(1, np.zeros((1, 1), np.int32))

    def batches(self, events: Sequence[Event]) -> Iterator[Sequence[Event]]:
        return self.engine.split(events, BATCH_SIZE)

    def score(self, batch: Sequence[Event], find_reader: FindReader, moment: Moment = AS_IT_CAME) -> Scored:
        candidates = self.engine.step(batch, find_reader, quotas_for(self.strategy).under(self.policy.lists), moment)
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
        candidates = self.engine.revisit(batch, find_reader, quotas_for(self.strategy).under(self.policy.lists), moment)
        return Scored(candidates, self.switch.score(candidates))

    def lists(self, scored: Scored) -> list[Recommendation]:
        """One message of the `recommendations` topic for each answered pageview."""
        lengths = np.full(len(scored.candidates.pageviews), LIST_LENGTH, np.int32)
        return compose(self.engine, scored, self.strategy, self.policy, lengths)

    def lists_for(
        self, queries: Sequence[ListQuery], views: list[Pageview], readers: Sequence[Reader]
    ) -> list[Recommendation]:
        """For queries that are all of one kind."""
        purpose, lengths = queries[0].purpose, np.array([query.limit for query in queries], np.int32)
        policy = self.policy._replace(lists=queries[0].settings or self.policy.lists)
        if purpose == "page":
            return self.orders(self.score_pages(queries, views, readers, policy), policy)
        if purpose == "trending":
            most = int(lengths.max()) + _SPARE_FOR_VARIETY
            quotas = NO_SOURCES._replace(width=most, popular_now=most).under(policy.lists)._replace(rotate_after=0)
        else:
            usual = DAY_QUOTAS if purpose == "day" else quotas_for(self.strategy)
            quotas = (_LONG_LIST_QUOTAS if _is_long(queries[0]) else usual).under(policy.lists)
        candidates = candidates_for(self.engine, queries, views, readers, quotas)
        if purpose == "trending":
            return self._trending(candidates, policy, lengths)
        if purpose == "day":
            return self._for_the_day(candidates, policy, lengths)
        model = self.switch.score(candidates, int(lengths.max()) + EXPLAINED - LIST_LENGTH)
        return compose(self.engine, Scored(candidates, model), self.strategy, policy, lengths)

    def score_pages(
        self, queries: Sequence[ListQuery], views: list[Pageview], readers: Sequence[Reader], policy: Policy
    ) -> Scored:
        quotas = NO_SOURCES._replace(width=_width_of(queries[0])).under(replace(policy.lists, **_PAGE_RULES))
        candidates = candidates_for(self.engine, queries, views, readers, quotas)
        return Scored(candidates, self.switch.score(candidates, quotas.width))

    def orders(self, pages: Scored, policy: Policy) -> list[Recommendation]:
        policy = policy._replace(lists=replace(policy.lists, **_PAGE_RULES))
        return compose(self.engine, pages, self.strategy, policy, pages.candidates.requests.records["count"].copy())

    def _trending(self, candidates: Candidates, policy: Policy, lengths: Rows) -> list[Recommendation]:
        """Nothing fills these up."""
        messages = compose(self.engine, Scored(candidates, None), "popular", policy, lengths, promotes=False)
        for message in messages:
            message.items = [item for item in message.items if item.reason == "trending"]
        return messages

    def _for_the_day(self, candidates: Candidates, policy: Policy, lengths: Rows) -> list[Recommendation]:
        policy = policy._replace(experiment=ExperimentSettings())
        messages = compose(self.engine, Scored(candidates, day_scores(candidates)), "fused", policy, lengths)
        for message in messages:
            message.strategy, message.model_version, message.article_id = "day", None, None
        return messages


def kind_of(query: ListQuery) -> Hashable:
    """Queries of one kind can be answered together."""
    return query.purpose, query.settings, _width_of(query) if query.purpose == "page" else _is_long(query)


def _is_long(query: ListQuery) -> bool:
    return query.limit > Quotas().at_least


def _width_of(query: ListQuery) -> int:
    """One of a few, so that pages can be scored together."""
    return max(1 << (len(query.page) - 1).bit_length(), _NARROWEST_PAGE)


def _warm_up_pages() -> None:
    engine, reader = Engine(), Reader()
    engine.step([Article("a"), Impression("", "", 0, article_ids=("a",))], lambda _: reader, Quotas())
    candidates_for(engine, [ListQuery(purpose="page", page=["a"])], [Pageview("", "", 0)], [reader], NO_SOURCES)


def chosen_articles(candidates: Candidates, ranked: Ranked) -> Rows:
    """[lists, length] of article rows, padded with NO_ARTICLE."""
    rows: Rows = np.take_along_axis(candidates.articles, ranked.positions, axis=1) * (ranked.positions >= 0)
    return rows
