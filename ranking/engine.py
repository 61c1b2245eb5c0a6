"""From events to described candidates. The workers, the backtest and the trainer all run this one copy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from messages.events import (
    Article,
    Conversion,
    Event,
    Forget,
    Impression,
    Merge,
    ModelLive,
    Pageview,
    Rule,
    RuleRemoval,
    Withdrawal,
)
from messages.problems import Problem
from ranking.arrays import Longs, Rows, grown
from ranking.candidates import Candidates
from ranking.features.context import describe_context
from ranking.features.custom import CustomKind, features_with
from ranking.live_signals import LiveSignals
from ranking.requests import NO_REQUEST, REQUEST, Requests, Views
from ranking.rules.rotation import with_ignored
from ranking.rules.rulebook import Rulebook
from ranking.sources.protocol import Quotas, SourceInputs
from ranking.state.bookkeeping import update_histories
from ranking.state.catalogue import Catalogue
from ranking.state.clock import QUIET_MS, SESSION_GAP_MS, Clock
from ranking.state.conversions import Conversions
from ranking.state.exposure import Exposure
from ranking.state.histories import READ, FindReader, Reader
from ranking.state.neighbours import Neighbours, ScopedArticle
from ranking.state.recency import note_reads
from ranking.state.scopes import Scopes
from ranking.state.trails import TRAIL_LENGTH, Trails
from ranking.state.traits import Traits
from ranking.stored import Stored


class Moment(NamedTuple):
    """When lists are made."""

    from_ms: int = 0  # earlier pageviews get none
    present_ms: int = 0  # a live pageview's list is judged by this, or by its arrival if that is later


AS_IT_CAME = Moment()


class Engine:
    catalogue: Stored[Catalogue]
    scopes: Stored[Scopes]
    rulebook: Stored[Rulebook]
    live: Stored[LiveSignals]
    past: Stored[LiveSignals]
    pageview_count: Stored[int]
    model_version: Stored[int | None]
    exposure: Stored[Exposure]
    conversions: Stored[Conversions]
    trails: Stored[Trails]

    def __init__(self, custom: Sequence[CustomKind] = ()) -> None:
        self.features = features_with(custom)
        self.catalogue = Catalogue()
        self.neighbours = Neighbours()
        self.scopes = Scopes(self.catalogue.names)
        self.rulebook = Rulebook(self.catalogue)
        self.live = LiveSignals(custom)
        # A replay of earlier days into a running service is counted apart, so that it changes no live list.
        self.past = LiveSignals(custom)
        self.pageview_count = 0
        self.model_version = None
        self.exposure, self.conversions = Exposure(), Conversions()
        self.trails = Trails()
        self._marks: Longs = np.zeros(1, np.int64)

    @property
    def clock(self) -> Clock:
        return self.live.clock

    @property
    def problems(self) -> list[Problem]:
        return [problem for feature in self.live.custom.values() for problem in feature.problems.values()]

    def split(self, events: Sequence[Event], most: int) -> Iterator[Sequence[Event]]:
        """Batches of up to `most` pageviews for `step`, cut before whatever would change the past of one of them.

        Late pageviews get batches of their own. The clock says which are late, so take in each before the next.
        """
        start, named, pageviews = 0, set[str](), 0
        is_late, latest_ms, has_begun = False, 0, False
        for i, event in enumerate(events):
            if type(event) is Pageview:
                cut = pageviews >= most or (pageviews > 0 and _is_late(event, latest_ms) != is_late)
            elif type(event) is Impression:
                cut = False
            elif isinstance(event, ModelLive):
                cut = i > start
            elif isinstance(event, Article | Withdrawal):
                cut = has_begun and (event.article_id in self.catalogue.rows or event.article_id in named)
            else:
                cut = has_begun
            if cut:
                yield events[start:i]
                start, named, pageviews, has_begun = i, set(), 0, False
            if type(event) is Pageview:
                pageviews += 1
                if pageviews == 1:
                    latest_ms = self.clock.now_ms
                    is_late = _is_late(event, latest_ms)
                latest_ms = max(latest_ms, event.timestamp_ms)
            if isinstance(event, (Pageview, Article, Withdrawal)):
                named.add(event.article_id)
            elif type(event) is Impression:
                named.update(event.article_ids)
            has_begun |= isinstance(event, (Pageview, Impression))
        if start < len(events):
            yield events[start:]

    def step(
        self, batch: Sequence[Event], find_reader: FindReader, quotas: Quotas, moment: Moment = AS_IT_CAME
    ) -> Candidates:
        """Takes in one batch from `split`, and answers the pageviews whose readers it finds."""
        first_number = self.pageview_count
        pageviews, articles = self._file_events(batch)
        before_ms, news_time_before = self.clock.now_ms, self.clock.news_time_at(0)
        signals = self.past if pageviews and _is_late(pageviews[0], self.clock.now_ms) else self.live
        views = self._follow_readers(signals, pageviews, articles)
        times_ms = np.array([view.received_ms or view.timestamp_ms for view in pageviews], np.int64)
        self.catalogue.date_newcomers(first_number, times_ms)
        note_reads(self.catalogue.facts, views.article, views.counted, times_ms, first_number)
        if signals is self.live:
            times = np.append(before_ms, views.now_ms), np.append(news_time_before, views.news_time)
            self.exposure.take_in(batch, self.catalogue, views.article, *times)
        self.conversions.note_reads(self.catalogue.facts, views.article[views.counted])
        numbers = np.arange(first_number, self.pageview_count)
        return self._answer(signals, batch, views, numbers, find_reader, quotas, moment)

    def revisit(
        self, batch: Sequence[Event], find_reader: FindReader, quotas: Quotas, moment: Moment = AS_IT_CAME
    ) -> Candidates:
        """Answers pageviews from the signals as they stand, without counting them."""
        pageviews = [event for event in batch if type(event) is Pageview]
        rows = np.array([self.catalogue.row(view.article_id, self.pageview_count) for view in pageviews], np.int32)
        views, numbers = self.uncounted(pageviews, rows, self.clock.now_ms), np.full(len(rows), self.pageview_count)
        return self._answer(self.live, batch, views, numbers, find_reader, quotas, moment)

    def uncounted(
        self, pageviews: list[Pageview], rows: Rows, present_ms: int, in_transit: Sequence[Sequence[Pageview]] = ()
    ) -> Views:
        count, now = len(rows), self.trails.traits_of([view.user_id for view in pageviews], in_transit)
        traits = Traits(now, now, np.zeros(count, np.float32))
        now_ms = np.full(count, max(present_ms, self.clock.now_ms))
        news_time = np.full(count, self.clock.news_time_at(present_ms))
        no, trail = np.zeros(count, np.bool_), np.zeros((count, TRAIL_LENGTH), np.int32)
        return Views(
            rows, np.zeros_like(rows), now_ms, news_time, no, no, trail, traits, np.full_like(rows, NO_REQUEST)
        )

    def _answer(
        self,
        signals: LiveSignals,
        batch: Sequence[Event],
        views: Views,
        numbers: Longs,
        find_reader: FindReader,
        quotas: Quotas,
        moment: Moment,
    ) -> Candidates:
        rows, pageviews = views.article.tolist(), [event for event in batch if type(event) is Pageview]
        asked, readers, handovers = update_histories(batch, rows, find_reader, self.catalogue, moment.from_ms)
        answered = [pageviews[i] for i in asked]
        scopes = [self.scopes.number(reader.publisher_id, reader.portal_id) for reader in readers]
        places = list(zip(views.article[asked].tolist(), scopes, strict=True))
        views.request_index[asked] = np.arange(len(asked))
        now_ms = [
            max(view.received_ms, moment.present_ms) if view.received_ms else view.timestamp_ms for view in answered
        ]
        requests = self.blank_requests(readers, places, now_ms, quotas)
        requests.records["number"], requests.records["viewed"] = numbers[asked], requests.records["current"]
        features = signals.gather_and_describe(self.source_inputs(views, requests, places, quotas))
        context = describe_context(views, requests)
        return Candidates(answered, places, views.counted[asked], requests, features, context, views, None, handovers)

    def _file_events(self, batch: Sequence[Event]) -> tuple[list[Pageview], list[int]]:
        catalogue, first_number = self.catalogue, self.pageview_count
        pageviews: list[Pageview] = []
        articles: list[int] = []
        for event in batch:
            if type(event) is Pageview:
                row = catalogue.rows.get(event.article_id)
                articles.append(row or catalogue.row(event.article_id, first_number + len(pageviews)))
                pageviews.append(event)
            elif isinstance(event, Article):
                catalogue.put(event, first_number + len(pageviews), self.clock.now_ms)
            elif isinstance(event, Withdrawal):
                catalogue.withdraw(event.article_id)
            elif isinstance(event, ModelLive):
                self.model_version = event.version
            elif isinstance(event, Forget):
                self.trails.forget(event.user_id)
            elif isinstance(event, Merge):
                self.trails.forget(event.from_id)
            elif isinstance(event, Conversion):
                named = catalogue.listed_rows([event.article_id])[0] if event.article_id else None
                self.conversions.note(event, catalogue.facts, named or self.trails.latest_read(event.user_id))
            elif isinstance(event, Rule):
                self.rulebook.put(event)
            elif isinstance(event, RuleRemoval):
                self.rulebook.remove(event.rule_id)
        self.pageview_count += len(pageviews)
        return pageviews, articles

    def _follow_readers(self, signals: LiveSignals, pageviews: list[Pageview], articles: list[int]) -> Views:
        rows = np.array(articles, np.int32)
        steps, traits = self.trails.extend(pageviews, rows, self.catalogue.facts["key"][rows])
        now_ms, news_time = signals.clock.advance(pageviews, steps.counted)
        signals.pageview_count += len(pageviews)
        scopes = np.array([self.scopes.number(view.publisher_id, view.portal_id) for view in pageviews], np.int32)
        self.scopes.count(scopes)
        in_session = (steps.gap_ms >= 0) & (steps.gap_ms <= SESSION_GAP_MS) & (steps.trail[:, 0] != 0)
        request_index = np.full(len(rows), NO_REQUEST, np.int32)
        return Views(rows, scopes, now_ms, news_time, steps.counted, in_session, steps.trail, traits, request_index)

    def source_inputs(
        self, views: Views, requests: Requests, places: list[ScopedArticle], quotas: Quotas
    ) -> SourceInputs:
        return SourceInputs(views, requests, places, quotas, self.catalogue, self.rulebook, self.neighbours)

    def blank_requests(
        self, readers: Sequence[Reader], places: list[ScopedArticle], now_ms: list[int], quotas: Quotas
    ) -> Requests:
        catalogue, records = self.catalogue, np.zeros(len(readers), REQUEST)
        lengths = np.array([len(reader.reads) for reader in readers], np.int64) // READ.itemsize
        records["end"] = lengths.cumsum()
        records["start"] = records["end"] - lengths
        records["scope"], records["refuses_twins"] = [scope for _, scope in places], quotas.distinct_stories
        records["now_ms"], records["current"] = now_ms, [row for row, _ in places]
        records["is_subscriber"] = [bool(reader.is_subscriber) for reader in readers]
        records["paywalled_share"] = np.take(quotas.paywalled_shares, records["is_subscriber"])
        records["publisher"] = [catalogue.names.known(reader.publisher_id) for reader in readers]
        records["portal"] = [catalogue.names.known(reader.portal_id) for reader in readers]
        self._marks = grown(self._marks, len(catalogue.facts) + len(catalogue.twin_groups) + 1)
        candidates = np.zeros((len(readers), quotas.width), np.int32)
        reads, blocks = np.frombuffer(b"".join([reader.reads for reader in readers]), READ), self.rulebook.of("block")
        known, named = (catalogue.facts, catalogue.facets), np.zeros(0, np.int32)
        requests = Requests(records, reads, candidates, *known, self._marks, named, blocks)
        return with_ignored(requests, readers, quotas.rotate_after)


def _is_late(view: Pageview, clock_ms: int) -> bool:
    return view.received_ms is None and view.timestamp_ms < clock_ms - QUIET_MS
