"""What the endpoints work with."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from aiohttp import web
from msgspec.structs import replace

from messages.events import Impression, Pageview
from messages.page_events import PageEvent
from messages.parsing.parser import Parser, to_json
from messages.queries import Answer, ListQuery
from nextread.plan import Plan
from nextread.web.articles import Articles
from nextread.web.in_transit import InTransit
from nextread.web.refusals import Refusals
from nextread.web.similar import SimilarArticles
from nextread.web.widget.gate import Gate
from nextread.web.workers import Workers
from nextread.web.writer import Record, Writer
from serving.vectors.milvus_index import MilvusIndex
from streams.status.roles import WebStatus


class Backend:
    def __init__(self, plan: Plan) -> None:
        settings = plan.settings
        self.kafka = settings.kafka
        self.topics = settings.kafka.topics
        self.placements = settings.resolved_placements()
        self.parser = Parser(settings.input)
        self.writer = Writer(settings.kafka, Path(plan.state).parents[1] if plan.has_local_broker else None)
        self.workers = Workers(settings.kafka)
        self.articles = Articles(settings.kafka)
        self.in_transit = InTransit()
        self.refusals = Refusals()
        self.skipped: Counter[str] = Counter()
        self.gate = Gate(settings.site, plan.secret)
        milvus = settings.service.milvus
        self.similar = SimilarArticles(MilvusIndex(milvus, settings.kafka.group)) if milvus else None

    async def record_pageviews(self, events: Sequence[Pageview | PageEvent]) -> None:
        """Pings, and the URLs that are not known here, are left to the intake."""
        events = [event if isinstance(event, Pageview) else self._with_article(event) for event in events]
        await self.writer.write([Record(self.topics.pageviews, to_json(event), event.user_id) for event in events])
        self.in_transit.add([event for event in events if isinstance(event, Pageview)], time.monotonic())

    async def record_impressions(self, shown: Sequence[Impression]) -> None:
        await self.writer.write([Record(self.topics.impressions, to_json(item), item.user_id) for item in shown])
        self.in_transit.add([item for item in shown if item.article_ids], time.monotonic())

    async def list_for(self, query: ListQuery) -> Answer:
        """With the reader's events that the worker may not have yet."""
        user_id = query.user_id or ""
        query.in_transit = self.in_transit.of(user_id, time.monotonic())
        answer = await self.workers.ask(query)
        self.in_transit.drop(user_id, query.in_transit[: answer.arrived])
        return answer

    def status(self) -> WebStatus:
        status = self.refusals.status(dict(self.gate.pages))
        return replace(status, skipped=dict(self.skipped), unused_fields=self.parser.unused_fields())

    def _with_article(self, event: PageEvent) -> Pageview | PageEvent:
        is_ready = self.articles.is_loaded and not event.is_ping
        article_id = self.articles.index.id_at(event.view.article_id) if is_ready else None
        return replace(event.view, article_id=article_id) if article_id else event


BACKEND = web.AppKey("backend", Backend)


def wall_ms() -> int:
    return time.time_ns() // 1_000_000
