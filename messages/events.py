"""Everything that can happen, as validated values. Ids are exact strings and times are UTC milliseconds."""

from typing import Literal

import msgspec
import xxhash


class _Event(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, tag=True, tag_field="_kind"):
    """The class name is the tag in the journal, so renaming an event changes a stored format."""


class Pageview(_Event, frozen=True):
    user_id: str
    article_id: str
    timestamp_ms: int
    publisher_id: str | None = None
    portal_id: str | None = None
    fraction_read: float | None = None
    engaged_s: float | None = None
    recommendation_id: str | None = None
    device: str | None = None
    referrer: str | None = None
    region: str | None = None
    is_subscriber: bool | None = None
    received_ms: int | None = None  # when Kafka got it, as the intake notes; None if it is replayed


class Article(_Event, frozen=True):
    """A new article, or the whole new state of a known one."""

    article_id: str
    title: str | None = None
    teaser: str | None = None
    body: str | None = None
    url: str | None = None
    category: str | None = None
    publisher_id: str | None = None
    portal_id: str | None = None
    is_paywalled: bool | None = None
    published_at_ms: int | None = None
    expires_at_ms: int | None = None
    authors: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None


class Withdrawal(_Event, frozen=True):
    article_id: str


class ModelLive(_Event, frozen=True):
    """From here on this version scores. Its files and its vectors exist."""

    version: int


class Forget(_Event, frozen=True):
    """All that is known of this reader up to here is to be removed."""

    user_id: str
    request_id: str | None = None
    until_ms: int = 0  # set by the intake: the reader's pageviews up to this time stay deleted if they come again


Action = Literal["block", "pin", "boost"]


class Rule(_Event, frozen=True):
    """An editor's rule, for one article or one category. It replaces the one with the same id."""

    rule_id: str
    action: Action
    article_id: str | None = None
    category: str | None = None
    publisher_id: str | None = None
    portal_id: str | None = None
    starts_at_ms: int | None = None
    ends_at_ms: int | None = None
    position: int | None = None
    factor: float | None = None


class RuleRemoval(_Event, frozen=True):
    rule_id: str


Event = Pageview | Article | Withdrawal | ModelLive | Forget | Rule | RuleRemoval


def stable_key(text: str) -> int:
    """A non-negative 63-bit stand-in for an id or a text, the same in every process. It is stored: never change it."""
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


def shard_of(user_id: str, shards: int) -> int:
    return stable_key(user_id) % shards
