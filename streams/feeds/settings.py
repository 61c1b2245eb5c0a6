"""One feed of the settings."""

from urllib.parse import urlsplit

import msgspec

from messages.parsing.values import Id


class Feed(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    publisher_id: Id | None = None
    portal_id: Id | None = None

    def __post_init__(self) -> None:
        if (parts := urlsplit(self.url)).scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("a feed's address begins with https:// or http://")

    @property
    def name(self) -> str:
        """Without the password and the parameters, which may hold a key."""
        parts = urlsplit(self.url)
        return parts.netloc.rpartition("@")[2] + parts.path
