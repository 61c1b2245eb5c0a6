"""The message of the `recommendations` topic."""

from collections.abc import Sequence
from typing import Any, Literal

import xxhash

from messages.events import Pageview

Strategy = Literal["fused", "mars", "sequence", "follow", "popular"]
REASONS = ("filler", "taste", "read_next", "trending", "new", "pinned", "boosted", "exploration")
_ID = slice(len('{"recommendation_id":"'), len('{"recommendation_id":"') + 32)


def recommendation_id(view: Pageview) -> str:
    """Made of what identifies the pageview, so a list that is sent again has the same id."""
    return xxhash.xxh3_128_hexdigest(
        f"{len(view.user_id)}:{view.user_id}{view.article_id}:{view.timestamp_ms}".encode()
    )


def id_in(message: bytes) -> str:
    """Without parsing the rest: `recommendation` puts the id first."""
    return message[_ID].decode(errors="replace")


def recommendation(
    view: Pageview, strategy: str, model_version: int | None, items: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    return {
        "recommendation_id": recommendation_id(view),
        "user_id": view.user_id,
        "article_id": view.article_id,
        "timestamp_ms": view.timestamp_ms,
        "strategy": strategy,
        "model_version": model_version,
        "items": items,
    }
