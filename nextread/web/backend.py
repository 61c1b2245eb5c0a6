"""What the endpoints work with."""

import time
from pathlib import Path

from aiohttp import web

from messages.parsing.parser import Parser
from nextread.plan import Plan
from nextread.web.articles import Articles
from nextread.web.in_transit import InTransit
from nextread.web.refusals import Refusals
from nextread.web.similar import SimilarArticles
from nextread.web.workers import Workers
from nextread.web.writer import Writer
from serving.vectors.milvus_index import MilvusIndex


class Backend:
    def __init__(self, plan: Plan) -> None:
        settings = plan.settings
        self.topics = settings.kafka.topics
        self.placements = settings.resolved_placements()
        self.parser = Parser(settings.input)
        self.writer = Writer(settings.kafka, Path(plan.state).parents[1] if plan.has_local_broker else None)
        self.workers = Workers(settings.kafka)
        self.articles = Articles(settings.kafka)
        self.in_transit = InTransit()
        self.refusals = Refusals()
        milvus = settings.service.milvus
        self.similar = SimilarArticles(MilvusIndex(milvus, settings.kafka.group)) if milvus else None


BACKEND = web.AppKey("backend", Backend)


def wall_ms() -> int:
    return time.time_ns() // 1_000_000
