"""API keys. They come from the environment, so that they are in no settings that could be printed."""

import hmac
import os
from collections.abc import Iterator, Sequence
from enum import IntEnum
from urllib.parse import urlsplit

from messages.errors import UserError
from messages.urls import is_loopback

SHORTEST_KEY = 16


class Level(IntEnum):
    """Each may do all that those before it may."""

    ANYONE = 0
    READ = 1
    WRITE = 2
    EDITOR = 3
    ADMIN = 4


VARIABLES = {level: f"NEXTREAD_{level.name}_KEY" for level in Level if level}


class Keys:
    def __init__(self, host: str, site_origins: Sequence[str] = ()) -> None:
        """A variable may hold several keys with commas between, so that one can be replaced without a gap."""
        self._levels: dict[bytes, Level] = {}
        for level, variable in VARIABLES.items():
            for key in filter(None, map(str.strip, os.environ.get(variable, "").split(","))):
                if len(key) < SHORTEST_KEY or not key.isascii():
                    raise UserError(
                        f"{variable} needs {SHORTEST_KEY} ASCII characters or more: try `openssl rand -hex 16`"
                    )
                if self._levels.setdefault(key.encode(), level) != level:
                    raise UserError(f"{variable} repeats a key that has fewer rights: give each level its own")
        if not self._levels and not is_loopback(host):
            raise UserError(f"Listening on {host} needs an API key: set one or more of {', '.join(VARIABLES.values())}")
        # A proxy that does not pass on `Host` would make the whole internet look like this machine.
        if not self._levels and (public := [o for o in site_origins if not is_loopback(urlsplit(o).hostname or "")]):
            raise UserError(f"The widget on {public[0]} makes this service public: set {VARIABLES[Level.ADMIN]}")

    def __iter__(self) -> Iterator[tuple[bytes, Level]]:
        return iter(self._levels.items())

    def __bool__(self) -> bool:
        return bool(self._levels)

    def level_of(self, key: bytes) -> Level:
        return max(
            (level for known, level in self._levels.items() if hmac.compare_digest(known, key)), default=Level.ANYONE
        )
