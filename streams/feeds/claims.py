"""Which of an article's fields a feed may change: those that still hold what it wrote there."""

from collections.abc import Collection
from typing import Any

import msgspec
import xxhash
from msgspec.structs import replace

from messages.events import Article

_FIELDS = Article.__struct_fields__[1:]


class Claim(msgspec.Struct, frozen=True, array_like=True):
    feed: int
    digests: tuple[int, ...]  # of the value; while a write is under way, also of the one before


class Claims(msgspec.Struct, frozen=True):
    is_from_a_feed: bool = False  # and not sent in by the site, whose empty fields are meant to be empty
    fields: dict[str, Claim] = {}


def merged(
    current: Article | None, claims: Claims, offered: Article, feed: int, feeds: Collection[int], now_ms: int
) -> tuple[Article, Claims]:
    """The article with what this feed, one of `feeds`, may change in it; and the claims to note first."""
    claims = claims if current else Claims(is_from_a_feed=True)
    current = current or Article(offered.article_id)
    values, fields = {}, dict(claims.fields)
    for name in _FIELDS:
        old, new, claim = getattr(current, name), getattr(offered, name), fields.get(name)
        if claim is None:
            is_free = new is not None and (old == new or (old is None and claims.is_from_a_feed))
        else:
            is_shared = name == "portal_id" or claim.feed not in feeds
            is_free = _digest(old) in claim.digests and (claim.feed == feed or (is_shared and new is not None))
        if is_free:
            values[name] = value = _reconciled(name, current, offered, now_ms)
            fields[name] = Claim(feed, tuple(dict.fromkeys((_digest(value), _digest(old)))))
    return replace(current, **values), replace(claims, fields=fields)


def _reconciled(name: str, current: Article, offered: Article, now_ms: int) -> Any:
    if name == "portal_id" and current.portals and offered.portals:  # it is shown wherever a feed lists it
        portals = tuple(dict.fromkeys(current.portals + offered.portals))
        return portals if len(portals) > 1 else portals[0]
    if name == "published_at_ms" and (old_ms := current.published_at_ms) and old_ms <= now_ms:
        return min(old_ms, offered.published_at_ms or old_ms)  # many feeds give the time of the last correction
    return getattr(offered, name)


def _digest(value: object) -> int:
    return xxhash.xxh3_64_intdigest(msgspec.json.encode(value))
