"""What the endpoints work with."""

import time

from aiohttp import web

from messages.parsing import Parser
from nextread.settings import Settings
from nextread.web.in_transit import InTransit
from nextread.web.neighbours import Neighbours
from nextread.web.workers import Workers
from nextread.web.writer import Writer
from serving.milvus_index import MilvusIndex


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.topics = settings.kafka.topics
        self.parser = Parser(settings.input)
        self.writer = Writer(settings.kafka)
        self.workers = Workers(settings.kafka)
        self.in_transit = InTransit()
        milvus = settings.service.milvus
        self.neighbours = Neighbours(MilvusIndex(milvus, settings.kafka.group)) if milvus else None


BACKEND = web.AppKey("backend", Backend)


def wall_ms() -> int:
    return time.time_ns() // 1_000_000
