"""The shapes of the replies, for the OpenAPI document. The tests hold real replies against them."""

from typing import Annotated

import msgspec

from messages.events import Article, Rule
from messages.recommendations import REASONS


class _Reply(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class _Labelled(_Reply, kw_only=True):
    title: str | None = None
    url: str | None = None


class Item(_Labelled):
    article_id: str
    score: float
    reason: Annotated[str, msgspec.Meta(extra_json_schema={"enum": list(REASONS)})]
    because: Annotated[str | None, msgspec.Meta(description="The article of the history that it matches.")] = None


class Recommendation(_Reply):
    recommendation_id: str | None
    user_id: str | None
    article_id: str | None
    timestamp_ms: int
    strategy: str
    model_version: int | None
    items: list[Item]
    group: str | None = None


class Neighbour(_Labelled):
    article_id: str


class Similar(_Reply):
    article_id: str
    model_version: int | None
    items: list[Neighbour]


class Read(_Labelled):
    article_id: str | None
    timestamp_ms: int
    fraction_read: float | None


class History(_Reply):
    user_id: str
    portal_id: str | None
    total: int
    items: list[Read]


class Rules(_Reply):
    rules: list[Rule]


# A patch names any of an article's fields.
ArticleChanges = msgspec.defstruct(
    "ArticleChanges", [(field.name, field.type, None) for field in msgspec.structs.fields(Article)[1:]]
)


class Accepted(_Reply):
    accepted: int
    warning: str | None = None


class Deleted(_Reply):
    deleted: bool


class Failure(_Reply):
    error: str
