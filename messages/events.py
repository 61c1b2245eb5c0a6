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
    sent_as: str | None = None  # the id that it came with, if the intake has found that merged into `user_id`


class Impression(_Event, frozen=True):
    """A list or a page was shown."""

    recommendation_id: str
    user_id: str
    timestamp_ms: int
    group: str | None = None
    portal_id: str | None = None
    placement: str | None = None
    article_ids: tuple[str, ...] = ()  # in the order shown


class Conversion(_Event, frozen=True):
    """A reader has subscribed, or done whatever else the site counts as its goal."""

    user_id: str
    timestamp_ms: int
    article_id: str | None = None
    recommendation_id: str | None = None
    value: float | None = None


class Article(_Event, frozen=True):
    """A new article, or the whole new state of a known one."""

    article_id: str
    title: str | None = None
    teaser: str | None = None
    body: str | None = None
    url: str | None = None
    category: str | tuple[str, ...] | None = None
    publisher_id: str | None = None
    portal_id: str | tuple[str, ...] | None = None
    is_paywalled: bool | None = None
    published_at_ms: int | None = None
    expires_at_ms: int | None = None
    authors: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    image_url: str | None = None
    is_live: bool | None = None
    news_value: float | None = None

    @property
    def categories(self) -> tuple[str, ...]:
        """The main one first."""
        return _several(self.category)

    @property
    def portals(self) -> tuple[str, ...]:
        """None stands for all."""
        return _several(self.portal_id)

    @property
    def only_portal(self) -> str | None:
        return self.portals[0] if len(self.portals) == 1 else None


def _several(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()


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


class Merge(_Event, frozen=True):
    """From here on, `from_id` is another name of `user_id`."""

    user_id: str
    from_id: str = msgspec.field(name="from")
    request_id: str | None = None
    timestamp_ms: int = 0  # set by the intake


class Handover(_Event, frozen=True):
    """The history that a merge has taken from one shard, on its way to the other. The rest is as in the merge."""

    user_id: str
    from_id: str
    request_id: str | None
    timestamp_ms: int
    history: bytes  # as it is stored


Action = Literal["block", "pin", "boost"]


class Condition(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """On the article that is being read. One field is set."""

    article_id: str | None = None
    category: str | None = None
    tag: str | None = None
    author: str | None = None


class Rule(_Event, frozen=True):
    """An editor's rule, for one article, category, tag or author. It replaces the one with the same id."""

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
    tag: str | None = None
    author: str | None = None
    placement: str | None = None
    when_reading: Condition | None = None


class RuleRemoval(_Event, frozen=True):
    rule_id: str


ReaderEvent = Pageview | Impression | Conversion | Merge | Handover  # what a deletion covers
LogEvent = Pageview | Article | Impression | Conversion  # what log files hold
Event = ReaderEvent | Article | Withdrawal | ModelLive | Forget | Rule | RuleRemoval


def stable_key(text: str) -> int:
    """A non-negative 63-bit stand-in for an id or a text, the same in every process. It is stored: never change it."""
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


def shard_of(user_id: str, shards: int) -> int:
    return stable_key(user_id) % shards
