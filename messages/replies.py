"""What the HTTP API answers, beside lists and articles. The OpenAPI document is made from these types."""

import msgspec

from messages.recommendations import Item


class Similar(msgspec.Struct):
    article_id: str | None
    model_version: int | None
    items: list[Item]


class Read(msgspec.Struct, omit_defaults=True, gc=False):
    article_id: str | None
    timestamp_ms: int
    fraction_read: float | None
    title: str | None = None
    url: str | None = None


class History(msgspec.Struct):
    user_id: str | None
    portal_id: str | None
    total: int
    items: list[Read]


class Accepted(msgspec.Struct, omit_defaults=True):
    accepted: int
    warning: str | None = None


class Deleted(msgspec.Struct):
    deleted: bool


class Failure(msgspec.Struct):
    error: str
