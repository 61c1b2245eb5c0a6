"""Where the HTTP API listens, and for whom."""

from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated

import msgspec

from nextread.local.ports import LOOPBACK

_Origin = Annotated[str, msgspec.Meta(pattern=r"^https?://[^/*\s]+$")]
_REACHED_THROUGH = {"0.0.0.0": LOOPBACK, "::": "::1"}


class HttpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[str, msgspec.Meta(min_length=1)] = LOOPBACK
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0  # a free one
    allowed_origins: tuple[_Origin, ...] = ()
    worker_host: Annotated[str, msgspec.Meta(min_length=1)] = LOOPBACK  # where web roles reach this machine's workers

    @property
    def url(self) -> str:
        host = _REACHED_THROUGH.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


@lru_cache(64)  # it is asked for every request
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
