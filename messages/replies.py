"""What the HTTP API answers, beside lists and articles. The OpenAPI document is made from these types."""

import msgspec

from messages.recommendations import Item


class Similar(msgspec.Struct, omit_defaults=True):
    article_id: str | None
    model_version: int | None
    items: list[Item]
    next_page: str | None = None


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


class Showing(msgspec.Struct, gc=False):
    timestamp_ms: int
    article_ids: list[str | None]


class Converted(msgspec.Struct, gc=False):
    timestamp_ms: int
    article_id: str | None
    recommendation_id: str | None
    value: float | None


class ReaderExport(msgspec.Struct):
    user_id: str | None
    other_ids: tuple[str, ...]
    publisher_id: str | None
    portal_id: str | None
    is_subscriber: bool | None
    group: str | None
    traits: dict[str, int]
    reads: list[Read]
    impressions: list[Showing]
    conversions: list[Converted]


class ActiveReaders(msgspec.Struct):
    user_ids: list[str]
    next: str | None  # where to start for more of this shard


class Merged(msgspec.Struct):
    merged: bool


class Accepted(msgspec.Struct, omit_defaults=True):
    accepted: int
    warning: str | None = None


class Deleted(msgspec.Struct):
    deleted: bool


class Rights(msgspec.Struct):
    rights: str


class Session(msgspec.Struct):
    session: str


class RecentReaders(msgspec.Struct):
    user_ids: list[str]


class Failure(msgspec.Struct):
    error: str
