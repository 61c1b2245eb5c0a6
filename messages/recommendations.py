"""The message of the `recommendations` topic."""

from typing import Annotated, Literal

import msgspec
import xxhash

from messages.events import Pageview

Strategy = Literal["fused", "mars", "sequence", "follow", "popular"]
REASONS = ("filler", "taste", "read_next", "trending", "new", "pinned", "boosted", "exploration")
_ID = slice(len('{"recommendation_id":"'), len('{"recommendation_id":"') + 32)


class Item(msgspec.Struct, omit_defaults=True, gc=False):
    article_id: str
    score: float | None = None
    reason: Annotated[str, msgspec.Meta(extra_json_schema={"enum": list(REASONS)})] | None = None
    because: Annotated[str | None, msgspec.Meta(description="A clearly related article of the history.")] = None
    title: str | None = None  # this and the URLs are sent only over HTTP
    url: str | None = None
    image_url: str | None = None


class Recommendation(msgspec.Struct, omit_defaults=True, gc=False):
    recommendation_id: str | None  # a list over HTTP may be for no reader, and for no article
    user_id: str | None
    article_id: str | None
    timestamp_ms: int
    strategy: str
    model_version: int | None
    items: list[Item]
    group: str | None = None
    placement: str | None = None
    next_page: Annotated[str | None, msgspec.Meta(description="Send it as `page` for more of this list.")] = None


encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines


def recommendation_id(view: Pageview) -> str:
    """Made of what identifies the pageview, so a list that is sent again has the same id."""
    user_id = view.sent_as or view.user_id
    return xxhash.xxh3_128_hexdigest(f"{len(user_id)}:{user_id}{view.article_id}:{view.timestamp_ms}".encode())


def id_in(message: bytes) -> str:
    """Without parsing the rest: the id is the first field."""
    return message[_ID].decode(errors="replace")


def recommendation(view: Pageview, strategy: str, model_version: int | None, items: list[Item]) -> Recommendation:
    ids = recommendation_id(view), view.sent_as or view.user_id, view.article_id
    return Recommendation(*ids, view.timestamp_ms, strategy, model_version, items)
