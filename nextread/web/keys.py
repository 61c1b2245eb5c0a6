"""API keys. They come from the environment, so that they are in no settings that could be printed."""

import hmac
import os
from enum import IntEnum

from messages.errors import UserError
from nextread.web.settings import is_loopback

SHORTEST_KEY = 16


class Level(IntEnum):
    """Each may do all that those before it may."""

    ANYONE = 0
    READ = 1
    WRITE = 2
    ADMIN = 3


VARIABLES = {level: f"NEXTREAD_{level.name}_KEY" for level in (Level.READ, Level.WRITE, Level.ADMIN)}


class Keys:
    def __init__(self, host: str) -> None:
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

    def __bool__(self) -> bool:
        return bool(self._levels)

    def level_of(self, key: bytes) -> Level:
        return max(
            (level for known, level in self._levels.items() if hmac.compare_digest(known, key)), default=Level.ANYONE
        )
