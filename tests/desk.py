"""A recommender without a broker or a model, as its editors and readers see it."""

from itertools import count
from pathlib import Path
from typing import Any

import orjson

from messages.events import Article, Event, Impression, Pageview
from messages.placements import ListSettings
from messages.queries import ListQuery
from messages.recommendations import encode
from ranking.engine import Engine
from ranking.state.clock import HOUR_MS
from ranking.state.histories import RecentReaders
from serving.answers import Answers
from serving.composer import Policy
from serving.models.local_scorer import LocalScorer
from serving.models.switch import Services
from serving.models.versions import ModelFolder
from serving.recommender import Recommender
from serving.vectors.memory_index import MemoryIndex
from serving.waiting import Lockstep

NOON_MS = 1_709_553_600_000


class Desk:
    """Until anyone reads, every list is in order of age: article 0, which is an hour old, then 1, and so on."""

    def __init__(self, folder: Path) -> None:
        services = Services(ModelFolder(folder), LocalScorer(folder), MemoryIndex(), Lockstep())
        self.recommender = Recommender(Engine(), services, "fused")
        self.readers = RecentReaders()
        self._pages = count()

    def set(self, **settings: Any) -> None:
        self.recommender.policy = Policy(ListSettings(**settings))

    def publish(self, total: int, **fields: dict[int, Any]) -> None:
        self.send(
            *(
                Article(str(n), published_at_ms=NOON_MS - (n + 1) * HOUR_MS, **{k: v.get(n) for k, v in fields.items()})
                for n in range(total)
            )
        )

    def send(self, *events: Event) -> list[dict[str, Any]]:
        recommender = self.recommender
        return [
            orjson.loads(encode(message))
            for batch in recommender.batches(events)
            for message in recommender.lists(recommender.score(batch, self.readers.find))
        ]

    def listed(self, reader: str = "reader", at_ms: int = NOON_MS, portal: str | None = None) -> list[int]:
        return numbers(self.send(view(reader, "elsewhere", at_ms, portal))[0])

    def show(self, reader: str, articles: list[int], times: int = 1, at_ms: int = NOON_MS) -> None:
        ids = tuple(map(str, articles))
        self.send(*(Impression(f"page {next(self._pages)}", reader, at_ms, article_ids=ids) for _ in range(times)))

    def rank(self, articles: list[int], reader: str = "reader", **fields: Any) -> list[int]:
        return self.ask(purpose="page", user_id=reader, page=[*map(str, articles)], **fields)

    def ask(self, **fields: Any) -> list[int]:
        answers = Answers(self.recommender, lambda user_id: self.readers.find(user_id).copy())
        [answer] = answers.answer([ListQuery(**fields)], NOON_MS)
        assert answer
        return numbers(orjson.loads(answer.body))


def view(reader: str, article: object, at_ms: int = NOON_MS, portal: str | None = None) -> Pageview:
    return Pageview(reader, str(article), at_ms, portal_id=portal)


def numbers(message: dict[str, Any]) -> list[int]:
    return [int(item["article_id"]) for item in message["items"]]


def reasons(message: dict[str, Any]) -> dict[str, str]:
    return {item["article_id"]: item["reason"] for item in message["items"]}
