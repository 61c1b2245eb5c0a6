"""From a batch of events to its lists."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from messages.events import Article, Event, Pageview
from messages.queries import MAX_LIMIT, ListQuery
from messages.recommendations import Strategy, recommendation
from ranking.arrays import Rows
from ranking.engine import LIST_LENGTH, Candidates, Engine, Quotas
from ranking.histories import FindReader, Reader
from ranking.strategies import ModelScores, Ranked, quotas_for, rank
from serving.switch import ModelSwitch, Services
from serving.vector_cache import Renumbering

BATCH_SIZE = 256  # the features of this many lists stay in the processor's cache
_LONG_LIST_QUOTAS = Quotas(width=192, popular_now=80, popular_lately=24, newest=24, at_least=MAX_LIMIT + 20)


class Scored(NamedTuple):
    candidates: Candidates
    model: ModelScores | None


class Recommender:
    def __init__(self, engine: Engine, services: Services, strategy: Strategy, patient: bool) -> None:
        self.engine = engine
        self.switch = ModelSwitch(engine, services, patient)
        self.strategy = strategy
        self._patient = patient

    def warm_up(self) -> None:
        """Compiles the loops, which takes seconds after an install, before readers wait for them."""
        self.lists(self.rescore([], lambda _: None))
        Engine().step([], lambda _: None, quotas_for(self.strategy)).histories(1, 0.0)
        Engine().sift([ListQuery()], [Pageview("", "", 0)], [Reader()])
        Renumbering()(1, np.zeros((1, 1), np.int32))

    def batches(self, events: Sequence[Event]) -> Iterator[Sequence[Event]]:
        return self.engine.split(events, BATCH_SIZE)

    def score(self, batch: Sequence[Event], find_reader: FindReader, from_ms: int = 0) -> Scored:
        candidates = self.engine.step(batch, find_reader, quotas_for(self.strategy), from_ms)
        if self.switch.model and not self._patient:
            rows = self.engine.catalogue.rows
            if arrivals := [rows[event.article_id] for event in batch if type(event) is Article]:
                self.switch.model.need_vectors(np.array(arrivals, np.int32))
        return Scored(candidates, self.switch.score(candidates))

    def rescore(self, batch: Sequence[Event], find_reader: FindReader, from_ms: int = 0) -> Scored:
        """For events that the signals have already taken in."""
        candidates = self.engine.revisit(batch, find_reader, quotas_for(self.strategy), from_ms)
        return Scored(candidates, self.switch.score(candidates))

    def lists(self, scored: Scored) -> list[dict[str, Any]]:
        """One message of the `recommendations` topic for each answered pageview."""
        return self._messages(scored, self.strategy, LIST_LENGTH)

    def lists_for(
        self, queries: Sequence[ListQuery], views: list[Pageview], readers: Sequence[Reader], length: int
    ) -> list[dict[str, Any]]:
        """For queries that have the same purpose."""
        quotas = quotas_for(self.strategy)
        candidates = self.engine.ask(
            queries, views, readers, quotas if length <= quotas.at_least else _LONG_LIST_QUOTAS
        )
        if queries[0].purpose == "trending":
            return self._messages(Scored(candidates, None), "popular", length)
        return self._messages(Scored(candidates, self.switch.score(candidates)), self.strategy, length)

    def _messages(self, scored: Scored, strategy: Strategy, length: int) -> list[dict[str, Any]]:
        ranked = rank(strategy, *scored, length)
        ids, version = self.engine.catalogue.ids, scored.model.version if scored.model else None
        articles = chosen_articles(scored.candidates, ranked).tolist()
        scores = ranked.scores.astype(np.float64).round(3).tolist()
        return [
            recommendation(
                view,
                strategy,
                version,
                [{"article_id": ids[row], "score": score} for row, score in zip(rows, values, strict=True) if row],
            )
            for view, strategy, rows, values in zip(
                scored.candidates.pageviews, ranked.strategies, articles, scores, strict=True
            )
        ]


def chosen_articles(candidates: Candidates, ranked: Ranked) -> Rows:
    """[lists, length] of article rows, padded with NO_ARTICLE."""
    rows: Rows = np.take_along_axis(candidates.articles, ranked.positions, axis=1) * (ranked.positions >= 0)
    return rows
