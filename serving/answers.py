"""Answers the queries of the HTTP API, many at a time, from the signals and histories as they stand."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from messages.deletions import RecentDeletions
from messages.events import Event, Forget, Pageview, stable_key
from messages.parsing.parser import to_json
from messages.queries import Answer, ForgottenQuery, HistoryQuery, ListQuery, Query, RulesQuery
from messages.recommendations import Item, encode
from messages.replies import History, Read, Similar
from ranking.queries import sift
from ranking.state.catalogue import NO_ARTICLE
from ranking.state.histories import READ, Reader
from serving.recommender import Recommender, is_long

_REMEMBERED_DELETIONS = 10_000


class Answers:
    def __init__(self, recommender: Recommender, peek: Callable[[str], Reader | None]) -> None:
        """`peek` gives a copy of a reader's history, or None if another worker keeps it."""
        self._recommender = recommender
        self._engine = recommender.engine
        self._catalogue = recommender.engine.catalogue
        self._peek = peek
        self._deletions: OrderedDict[str, None] = OrderedDict()
        self._deleted = RecentDeletions()

    def note_deletions(self, applied: Sequence[Event]) -> None:
        self._deleted.note(applied)
        self._deletions |= {event.request_id: None for event in applied if type(event) is Forget and event.request_id}
        while len(self._deletions) > _REMEMBERED_DELETIONS:
            self._deletions.popitem(last=False)

    def answer(self, queries: Sequence[Query], now_ms: int) -> list[Answer | None]:
        """None says that the query should be asked again, perhaps of another worker."""
        answers: list[Answer | None] = [None] * len(queries)
        alike: defaultdict[tuple[str, bool], list[tuple[int, ListQuery, Reader]]] = defaultdict(list)
        for i, query in enumerate(queries):
            reader = self._peek(query.user_id) if query.user_id else Reader()
            if reader is None:
                continue
            if isinstance(query, ListQuery):
                alike[query.purpose, is_long(query)].append((i, query, reader))
            elif isinstance(query, HistoryQuery):
                answers[i] = self._history(query, reader)
            elif isinstance(query, RulesQuery):
                rules = [msgspec.Raw(to_json(rule)) for _, rule in sorted(self._engine.rulebook.rules.items())]
                answers[i] = Answer(encode({"rules": rules}))
            elif isinstance(query, ForgottenQuery) and query.request_id in self._deletions:
                answers[i] = Answer(b"")
        for entries in alike.values():
            places, list_queries, readers = zip(*entries, strict=True)
            for i, answer in zip(places, self._lists(list_queries, readers, now_ms), strict=True):
                answers[i] = answer
        return answers

    def _lists(self, queries: Sequence[ListQuery], readers: Sequence[Reader], now_ms: int) -> list[Answer]:
        arrived = [self._bring_up_to_date(*pair) for pair in zip(queries, readers, strict=True)]
        views = [self._standpoint(*pair, now_ms) for pair in zip(queries, readers, strict=True)]
        if queries[0].purpose == "similar":
            return self._similar(queries, views, readers)
        answers = []
        messages = self._recommender.lists_for(queries, views, readers)
        for query, view, message, count in zip(queries, views, messages, arrived, strict=True):
            message.recommendation_id, message.user_id = query.recommendation_id, query.user_id
            message.article_id = view.article_id or None
            self._label(message.items)
            answers.append(Answer(encode(message), count, message.group, view.portal_id))
        return answers

    def _bring_up_to_date(self, query: ListQuery, reader: Reader) -> int:
        """Adds the pageviews in transit, and says how many of the first ones were there already."""
        arrived = 0
        for place, view in enumerate(query.in_transit):
            before = reader.reads
            if not self._deleted.covers(view.user_id, view.timestamp_ms):
                reader.add(view, self._catalogue.rows.get(view.article_id, NO_ARTICLE))
            arrived += arrived == place and reader.reads == before
        return arrived

    def _standpoint(self, query: ListQuery, reader: Reader, now_ms: int) -> Pageview:
        """The pageview that the list is made for: of the named article, or else of the reader's latest."""
        latest = int(np.frombuffer(reader.reads, READ)["article"][-1]) if reader.reads else NO_ARTICLE
        article_id = query.article_id or self._catalogue.ids[latest]
        stays = query.portal_id in (None, reader.portal_id) and query.publisher_id in (None, reader.publisher_id)
        place = (reader.publisher_id, reader.portal_id) if stays else (query.publisher_id, query.portal_id)
        row = self._catalogue.rows.get(article_id, NO_ARTICLE)
        if not any(place):
            place = self._catalogue.home_of(row)
        if row not in (NO_ARTICLE, latest):  # it goes last even if the reader's clock is fast
            reader.add(Pageview("", article_id, max(now_ms, reader.latest_ms)), row)
        return Pageview(query.user_id or "", article_id, now_ms, *place)

    def _similar(
        self, queries: Sequence[ListQuery], views: Sequence[Pageview], readers: Sequence[Reader]
    ) -> list[Answer]:
        ids, version, answers = self._catalogue.ids, self._recommender.switch.version, []
        sifted = sift(self._engine, queries, views, readers, self._recommender.policy.lists.distinct_stories)
        for query, rows in zip(queries, sifted.tolist(), strict=True):
            cosines = dict(zip(query.neighbours, np.round(query.cosines, 3).tolist(), strict=False))
            items = [Item(ids[row], cosines.get(stable_key(ids[row]))) for row in rows[: query.limit] if row]
            self._label(items)
            answers.append(Answer(encode(Similar(query.article_id, version, items))))
        return answers

    def _history(self, query: HistoryQuery, reader: Reader) -> Answer:
        reads, ids = np.frombuffer(reader.reads, READ), self._catalogue.ids
        items = [
            Read(ids[row] or None, ms, None if depth < 0 else round(depth, 3))
            for ms, row, depth in reads[::-1][: query.limit].tolist()
        ]
        self._label(items)
        return Answer(encode(History(query.user_id, reader.portal_id, len(reads), items)))

    def _label(self, items: Sequence[Item | Read]) -> None:
        for item in items:
            item.title, item.url = self._catalogue.labels.get(item.article_id or "", (None, None))
