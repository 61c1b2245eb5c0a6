"""The token for a list's next page. It holds the keys of the articles so far, so nothing is stored for it."""

import base64
import struct
from collections.abc import Sequence

from messages.parsing.values import Rejected

MAX_PAGED = 1000  # articles


def page_token(keys: Sequence[int]) -> str | None:
    packed = struct.pack(f"<{len(keys)}q", *keys)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=") if len(keys) <= MAX_PAGED else None


def keys_in(token: str) -> list[int]:
    try:
        keys = [key for (key,) in struct.iter_unpack("<q", base64.urlsafe_b64decode(token + "=="))]
    except ValueError, struct.error:
        keys = []
    if page_token(keys) != token:
        raise Rejected("page is not the next_page of a list", token)
    return keys
