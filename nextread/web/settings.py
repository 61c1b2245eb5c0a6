"""Where the HTTP API listens, and which site it serves."""

import re
from ipaddress import ip_network
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta
from msgspec.structs import force_setattr

from nextread.local.ports import LOOPBACK
from streams.feeds.settings import Feed

_REACHED_THROUGH = {"0.0.0.0": LOOPBACK, "::": "::1"}
_USUAL_PORTS = {"http": 80, "https": 443}
_PRIVATE_NETWORKS = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1", "fc00::/7")


class HttpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1)] = LOOPBACK
    port: Annotated[int, Meta(ge=0, le=65535)] = 0  # a free one
    allowed_origins: tuple[str, ...] = ()
    worker_host: Annotated[str, Meta(min_length=1)] = LOOPBACK  # where web roles reach this machine's workers

    def __post_init__(self) -> None:
        force_setattr(self, "allowed_origins", tuple(map(_origin, self.allowed_origins)))

    @property
    def url(self) -> str:
        host = _REACHED_THROUGH.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


class SiteSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    origins: tuple[str, ...] = ()  # whose pages may use the widget
    feeds: Annotated[tuple[str | Feed, ...], Meta(max_length=200)] = ()
    poll_every_s: Annotated[float, Meta(ge=1, le=86_400)] = 60.0
    requests_per_minute: Annotated[int, Meta(ge=10)] = 600  # from one address
    trusted_proxies: tuple[str, ...] = _PRIVATE_NETWORKS

    def __post_init__(self) -> None:
        force_setattr(self, "origins", tuple(map(_origin, self.origins)))
        if len({feed.url for feed in self.polled}) < len(self.feeds):
            raise ValueError("a feed is named twice")
        for network in self.trusted_proxies:
            ip_network(network)

    @property
    def polled(self) -> list[Feed]:
        return [Feed(feed) if isinstance(feed, str) else feed for feed in self.feeds]


def _origin(text: str) -> str:
    """As a browser sends it."""
    parts = urlsplit(text.strip())
    host = (parts.hostname or "").encode("idna").decode()
    is_more = parts.path.strip("/") or parts.query or parts.fragment or parts.username
    if parts.scheme not in _USUAL_PORTS or not re.fullmatch(r"[^*\s]+", host) or is_more:
        raise ValueError(f"{text!r} is not an origin: write one like https://news.example, without a path or a *")
    port = "" if parts.port in (None, _USUAL_PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"
