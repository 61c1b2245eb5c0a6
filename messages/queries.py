"""What the HTTP API asks of a worker, and what it is told. No query changes a history."""

from typing import Literal

import msgspec

from messages.events import Pageview

MAX_LIMIT = 100


class _Query(msgspec.Struct, tag=True, omit_defaults=True, kw_only=True):
    user_id: str | None = None  # any worker answers a query without one


class ListQuery(_Query, kw_only=True):
    purpose: Literal["next", "trending", "similar"] = "next"
    recommendation_id: str | None = None
    limit: int = 10
    article_id: str | None = None  # being viewed
    publisher_id: str | None = None
    portal_id: str | None = None
    categories: list[str] = []
    paywalled: bool | None = None
    max_age_ms: int | None = None
    excluded: list[str] = []
    in_transit: list[Pageview] = []  # Kafka has them, but the worker may not yet
    neighbours: list[int] = []  # for "similar": article keys, nearest first
    cosines: list[float] = []  # of those


class HistoryQuery(_Query, kw_only=True):
    limit: int = MAX_LIMIT


class ForgottenQuery(_Query, kw_only=True):
    request_id: str


class RulesQuery(_Query, kw_only=True):
    pass


Query = ListQuery | HistoryQuery | ForgottenQuery | RulesQuery


class Answer(msgspec.Struct, array_like=True, gc=False):
    body: bytes  # JSON, ready to send
    arrived: int = 0  # how many of `in_transit`, from the first, the history holds by now
    group: str | None = None
    portal_id: str | None = None


class Endpoint(msgspec.Struct, frozen=True):
    """Where a worker takes queries. Only those who may read the status topic learn the token."""

    host: str
    port: int
    token: str

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}"
