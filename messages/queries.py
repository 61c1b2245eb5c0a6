"""What the HTTP API asks of a worker, and what it is told. No query changes a history."""

from typing import Literal

import msgspec

from messages.events import Impression, Pageview
from messages.placements import MAX_LIMIT, ListSettings


class _Query(msgspec.Struct, tag=True, omit_defaults=True, kw_only=True):
    user_id: str | None = None  # any worker answers a query without one
    shard: int | None = None  # unless it names this


class ListQuery(_Query, kw_only=True):
    purpose: Literal["next", "trending", "similar", "page", "day"] = "next"
    recommendation_id: str | None = None
    sent_as: str | None = None  # the id that was asked for, if that is merged into `user_id`
    limit: int = 10
    article_id: str | None = None  # being viewed
    publisher_id: str | None = None
    portal_id: str | None = None
    categories: list[str] = []
    paywalled: bool | None = None
    max_age_ms: int | None = None
    excluded: list[int] = []  # article keys
    is_subscriber: bool | None = None
    placement: str | None = None
    settings: ListSettings | None = None  # the placement's
    page: list[str] = []  # the articles to put in order
    in_transit: list[Pageview | Impression] = []  # Kafka has them, but the worker may not yet
    neighbours: list[int] = []  # for "similar": article keys, nearest first
    cosines: list[float] = []  # of those
    model_version: int | None = None  # whose vectors gave them


class HistoryQuery(_Query, kw_only=True):
    limit: int = MAX_LIMIT


class ExportQuery(_Query, kw_only=True):
    pass


class ActiveReadersQuery(_Query, kw_only=True):
    """Who has read something in this period, among the next readers of a shard."""

    since_ms: int
    until_ms: int
    start: str = ""


class AppliedQuery(_Query, kw_only=True):
    """It is answered once this deletion or merge is done, with the keys of the readers that a deletion has covered."""

    request_id: str


class RulesQuery(_Query, kw_only=True):
    pass


Query = ListQuery | HistoryQuery | ExportQuery | ActiveReadersQuery | AppliedQuery | RulesQuery


class Answer(msgspec.Struct, array_like=True, gc=False):
    body: bytes  # JSON, ready to send
    arrived: int = 0  # how many of `in_transit`, from the first, the history holds by now
    group: str | None = None
    portal_id: str | None = None
    article_ids: list[str] = []  # of the list
    merged_into: str | None = None  # then there is no body, and this reader is to be asked for instead


class Endpoint(msgspec.Struct, frozen=True):
    """Where a worker takes queries. Only those who may read the status topic learn the token."""

    host: str
    port: int
    token: str
    is_encrypted: bool = False

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}"
