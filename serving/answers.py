"""Answers the queries of the HTTP API, many at a time, from the signals and histories as they stand."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from messages.deletions import RecentDeletions
from messages.events import Event, Forget, Handover, Pageview, stable_key
from messages.paging import page_token
from messages.parsing.parser import to_json
from messages.queries import Answer, AppliedQuery, ExportQuery, HistoryQuery, ListQuery, Query, RulesQuery
from messages.recommendations import Item, encode
from messages.replies import Similar
from ranking.queries import sift, standpoint
from ranking.state.catalogue import NO_ARTICLE
from ranking.state.histories import Reader
from serving.reader_records import export_of, history_of
from serving.recommender import Recommender, kind_of

_REMEMBERED_REQUESTS = 10_000


class Answers:
    def __init__(self, recommender: Recommender, peek: Callable[[str], Reader | None]) -> None:
        """`peek` gives a copy of a reader's history, or None if another worker keeps it."""
        self._recommender = recommender
        self._engine = recommender.engine
        self._catalogue = recommender.engine.catalogue
        self._peek = peek
        self._applied: OrderedDict[str, list[int]] = OrderedDict()  # the keys of each request's readers
        self._deleted = RecentDeletions()

    def note_applied(self, events: Sequence[Event]) -> None:
        self._deleted.note(events)
        for event in events:
            if isinstance(event, (Forget, Handover)) and event.request_id:
                self._applied.setdefault(event.request_id, []).append(stable_key(event.user_id))
        while len(self._applied) > _REMEMBERED_REQUESTS:
            self._applied.popitem(last=False)

    def answer(self, queries: Sequence[Query], now_ms: int) -> list[Answer | None]:
        """None says that the query should be asked again, perhaps of another worker."""
        answers: list[Answer | None] = [None] * len(queries)
        alike: defaultdict[Hashable, list[tuple[int, ListQuery, Reader]]] = defaultdict(list)
        for i, query in enumerate(queries):
            reader = self._peek(query.user_id) if query.user_id else Reader()
            if reader is None:
                continue
            if reader.merged_into and not isinstance(query, AppliedQuery):
                answers[i] = Answer(b"", merged_into=reader.merged_into)
            elif isinstance(query, ListQuery):
                alike[kind_of(query)].append((i, query, reader))
            elif (found := self._look_up(query, reader)) is not None:
                answers[i] = Answer(encode(found))
        for entries in alike.values():
            places, list_queries, readers = zip(*entries, strict=True)
            for i, answer in zip(places, self._lists(list_queries, readers, now_ms), strict=True):
                answers[i] = answer
        return answers

    def _look_up(self, query: Query, reader: Reader) -> object:
        user_id = query.user_id or ""
        if isinstance(query, HistoryQuery):
            return history_of(user_id, reader, self._catalogue, query.limit)
        if isinstance(query, ExportQuery):
            group = self._recommender.policy.experiment.group_of(user_id)
            return export_of(user_id, reader, self._engine, group.name if group else None)
        if isinstance(query, RulesQuery):
            return {"rules": [msgspec.Raw(to_json(rule)) for _, rule in sorted(self._engine.rulebook.rules.items())]}
        return self._applied.get(query.request_id) if isinstance(query, AppliedQuery) else None

    def _lists(self, queries: Sequence[ListQuery], readers: Sequence[Reader], now_ms: int) -> list[Answer]:
        arrived = [self._bring_up_to_date(*pair) for pair in zip(queries, readers, strict=True)]
        views = [standpoint(self._catalogue, *pair, now_ms) for pair in zip(queries, readers, strict=True)]
        if queries[0].purpose == "similar":
            return self._similar(queries, views, readers)
        answers = []
        messages = self._recommender.lists_for(queries, views, readers)
        for query, view, message, count in zip(queries, views, messages, arrived, strict=True):
            listed = [item.article_id for item in message.items]
            message.recommendation_id, message.user_id = query.recommendation_id, query.sent_as or query.user_id
            message.article_id, message.placement = query.article_id, query.placement
            if query.purpose in ("next", "trending"):
                message.article_id, message.next_page = view.article_id or None, _next_page(query, message.items)
            self._label(message.items)
            answers.append(Answer(encode(message), count, message.group, view.portal_id, listed))
        return answers

    def _bring_up_to_date(self, query: ListQuery, reader: Reader) -> int:
        """Adds the events in transit, and says how many of the first ones were there already."""
        arrived = 0
        for place, event in enumerate(query.in_transit):
            before = reader.reads, reader.shown
            if self._deleted.covers(event.user_id, event.timestamp_ms):
                pass
            elif isinstance(event, Pageview):
                reader.add(event, self._catalogue.rows.get(event.article_id, NO_ARTICLE))
            else:
                reader.show(event, self._catalogue.listed_rows(event.article_ids))
            arrived += arrived == place and (reader.reads, reader.shown) == before
        return arrived

    def _similar(
        self, queries: Sequence[ListQuery], views: Sequence[Pageview], readers: Sequence[Reader]
    ) -> list[Answer]:
        ids, answers = self._catalogue.ids, []
        settings = queries[0].settings or replace(self._recommender.policy.lists, category_cap=0)
        sifted = sift(self._engine, queries, views, readers, settings)
        for query, rows in zip(queries, sifted.tolist(), strict=True):
            cosines = dict(zip(query.neighbours, np.round(query.cosines, 3).tolist(), strict=False))
            items = [Item(ids[row], cosines.get(stable_key(ids[row]))) for row in rows[: query.limit] if row]
            self._label(items)
            answers.append(
                Answer(encode(Similar(query.article_id, query.model_version, items, _next_page(query, items))))
            )
        return answers

    def _label(self, items: Sequence[Item]) -> None:
        labels, images = self._catalogue.labels, self._catalogue.images
        for item in items:
            (item.title, item.url), item.image_url = (
                labels.get(item.article_id, (None, None)),
                images.get(item.article_id),
            )


def _next_page(query: ListQuery, items: Sequence[Item]) -> str | None:
    if len(items) < query.limit:
        return None
    return page_token([*query.excluded, *(stable_key(item.article_id) for item in items)])
