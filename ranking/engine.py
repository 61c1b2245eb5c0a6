"""From events to described candidates. The workers, the backtest and the trainer all run this one copy."""

from collections.abc import Iterator, Sequence

import numpy as np

from messages.events import Article, Event, Forget, ModelLive, Pageview, Rule, RuleRemoval, Withdrawal
from ranking.arrays import Floats, Longs, Rows, grown
from ranking.batch import ASK, NO_LIST, Lists, Views
from ranking.candidates import FEATURES, Candidates, Quotas
from ranking.catalogue import Catalogue
from ranking.clock import SESSION_GAP_MS, Clock
from ranking.context import describe_context
from ranking.histories import READ, FindReader
from ranking.rules.rulebook import Rulebook
from ranking.scopes import Scopes
from ranking.signals import SIGNALS
from ranking.sources import links
from ranking.sources.neighbours import Neighbours, Place
from ranking.sources.newest import offer_newest
from ranking.sources.other_categories import offer_other_categories
from ranking.sources.popular import Popular
from ranking.sources.promoted import offer_promoted
from ranking.trails import TRAIL_LENGTH, Trails


class Engine:
    def __init__(self) -> None:
        self.catalogue = Catalogue()
        self.clock = Clock()
        self.neighbours = Neighbours()
        self.scopes = Scopes(self.catalogue.names)
        self.rulebook = Rulebook(self.catalogue)
        self.pageview_count = 0
        self.model_version: int | None = None
        self._trails = Trails()
        self._popular = Popular()
        self._links = links.Links()
        self._signals = [signal() for signal in SIGNALS]
        self._marks: Longs = np.zeros(1, np.int64)

    def split(self, events: Sequence[Event], most: int) -> Iterator[Sequence[Event]]:
        """Batches for `step`, cut before whatever would change the past of a pageview in the same batch."""
        start, named, has_pageviews = 0, set[str](), False
        for i, event in enumerate(events):
            if type(event) is Pageview:
                cut = i - start >= most
            elif isinstance(event, ModelLive):
                cut = i > start
            elif isinstance(event, Article | Withdrawal):
                cut = has_pageviews and (event.article_id in self.catalogue.rows or event.article_id in named)
            else:
                cut = has_pageviews
            if cut:
                yield events[start:i]
                start, named, has_pageviews = i, set(), False
            if isinstance(event, (Pageview, Article, Withdrawal)):
                named.add(event.article_id)
                has_pageviews = has_pageviews or type(event) is Pageview
        if start < len(events):
            yield events[start:]

    def step(self, batch: Sequence[Event], find_reader: FindReader, quotas: Quotas, from_ms: int = 0) -> Candidates:
        """Takes in one batch from `split`, and answers the pageviews from `from_ms` on whose readers it finds."""
        first_number = self.pageview_count
        pageviews, articles = self._file_articles(batch)
        _clear_histories(batch, find_reader)
        views = self._follow_readers(pageviews, articles)
        self.catalogue.date_newcomers(first_number, views.now_ms)
        numbers = np.arange(first_number, self.pageview_count)
        return self._answer(pageviews, views, numbers, find_reader, quotas, from_ms)

    def revisit(self, batch: Sequence[Event], find_reader: FindReader, quotas: Quotas, from_ms: int = 0) -> Candidates:
        """Answers pageviews from the signals as they stand, without counting them."""
        pageviews = [event for event in batch if type(event) is Pageview]
        count = len(pageviews)
        rows = np.array([self.catalogue.row(view.article_id, self.pageview_count) for view in pageviews], np.int32)
        _clear_histories(batch, find_reader)
        numbers = np.full(count, self.pageview_count)
        return self._answer(pageviews, self.uncounted(rows), numbers, find_reader, quotas, from_ms)

    def uncounted(self, rows: Rows) -> Views:
        count = len(rows)
        now_ms, news_time = np.full(count, self.clock.now_ms), np.full(count, self.clock.news_time)
        no, trail = np.zeros(count, np.bool_), np.zeros((count, TRAIL_LENGTH), np.int32)
        return Views(rows, np.zeros_like(rows), now_ms, news_time, no, no, trail, np.full_like(rows, NO_LIST))

    def _answer(
        self,
        pageviews: list[Pageview],
        views: Views,
        numbers: Longs,
        find_reader: FindReader,
        quotas: Quotas,
        from_ms: int,
    ) -> Candidates:
        asked, reads, places = self._extend_histories(pageviews, views.article.tolist(), find_reader, from_ms)
        answered = [pageviews[i] for i in asked]
        views.list_index[asked] = np.arange(len(asked))
        lists = self.empty_lists(reads, places, quotas.width)
        lists.asks["number"] = numbers[asked]
        lists.asks["now_ms"] = np.maximum(views.now_ms[asked], [view.timestamp_ms for view in answered])
        features = self.gather_and_describe(views, lists, places, quotas)
        return Candidates(answered, places, views.counted[asked], lists, features, describe_context(lists), views)

    def _file_articles(self, batch: Sequence[Event]) -> tuple[list[Pageview], list[int]]:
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
                self._trails.forget(event.user_id)
            elif isinstance(event, Rule):
                self.rulebook.put(event)
            elif isinstance(event, RuleRemoval):
                self.rulebook.remove(event.rule_id)
        self.pageview_count += len(pageviews)
        return pageviews, articles

    def _follow_readers(self, pageviews: list[Pageview], articles: list[int]) -> Views:
        rows = np.array(articles, np.int32)
        timestamps_ms = np.array([view.timestamp_ms for view in pageviews], np.int64)
        user_ids = [view.user_id for view in pageviews]
        steps = self._trails.extend(user_ids, rows, self.catalogue.facts["key"][rows], timestamps_ms)
        now_ms, news_time = self.clock.advance(timestamps_ms, steps.counted)
        scopes = np.array([self.scopes.number(view.publisher_id, view.portal_id) for view in pageviews], np.int32)
        self.scopes.count(scopes)
        in_session = (steps.gap_ms >= 0) & (steps.gap_ms <= SESSION_GAP_MS) & (steps.trail[:, 0] != 0)
        list_index = np.full(len(rows), NO_LIST, np.int32)
        return Views(rows, scopes, now_ms, news_time, steps.counted, in_session, steps.trail, list_index)

    def _extend_histories(
        self, pageviews: list[Pageview], articles: list[int], find_reader: FindReader, from_ms: int
    ) -> tuple[list[int], list[bytes], list[Place]]:
        asked, reads, places = [], [], []
        for i, view in enumerate(pageviews):
            reader = find_reader(view.user_id)
            if reader is None:
                continue
            reader.add(view, articles[i])
            if view.timestamp_ms >= from_ms:
                asked.append(i)
                reads.append(reader.reads)
                places.append((articles[i], self.scopes.number(reader.publisher_id, reader.portal_id)))
        return asked, reads, places

    def empty_lists(self, reads: list[bytes], places: list[Place], width: int) -> Lists:
        asks = np.zeros(len(reads), ASK)
        lengths = np.array([len(packed) for packed in reads], np.int64) // READ.itemsize
        asks["end"] = lengths.cumsum()
        asks["start"] = asks["end"] - lengths
        asks["scope"] = [scope for _, scope in places]
        asks["publisher"], asks["portal"] = self.scopes.codes[asks["scope"]].T
        self._marks = grown(self._marks, len(self.catalogue.facts))
        candidates = np.zeros((len(reads), width), np.int32)
        joined, blocks = np.frombuffer(b"".join(reads), READ), self.rulebook.of("block")
        return Lists(asks, joined, candidates, self.catalogue.facts, self._marks, np.zeros(0, np.int32), blocks)

    def gather_and_describe(self, views: Views, lists: Lists, places: list[Place], quotas: Quotas) -> Floats:
        features = np.empty((len(FEATURES), *lists.candidates.shape), np.float32)
        self._popular.offer(views, lists, (quotas.popular_now, quotas.popular_lately), features[0])
        offer_newest(lists, self.catalogue.oldest_first(), quotas.newest, quotas.at_least)
        offer_promoted(lists, self.rulebook.of("pin"), quotas.promoted)
        offer_promoted(lists, self.rulebook.of("boost"), quotas.promoted)
        offer_other_categories(lists, self.catalogue.oldest_first(), quotas.category_cap, quotas.at_least)
        self.neighbours.offer(lists, places, quotas.neighbours)
        end = 1 + len(links.FEATURES)
        self._links.offer_and_describe(views, lists, quotas.follow, features[1:end])
        for signal in self._signals:
            start, end = end, end + len(signal.features)
            signal.describe(views, lists, features[start:end])
        np.log(features, out=features)
        return features


def _clear_histories(batch: Sequence[Event], find_reader: FindReader) -> None:
    """`split` puts a deletion before every pageview of its batch."""
    for event in batch:
        if type(event) is Pageview:
            return
        if type(event) is Forget and (reader := find_reader(event.user_id)) is not None:
            reader.clear()
