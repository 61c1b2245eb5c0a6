"""What stands in for a key in a browser: tokens that this service has signed, and limits on each caller."""

import hashlib
import time
from collections import Counter
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network

import msgspec
from aiohttp import web
from itsdangerous import BadData, Signer, base64_decode, base64_encode

from nextread.web.replies import Refusal
from nextread.web.settings import SiteSettings
from nextread.web.widget.limiter import RateLimiter

_REQUESTS_OF_A_READER = 120  # in a minute
_REQUESTS_PER_NEW_READER = 10
_MOST_HOPS = 8


class Gate:
    def __init__(self, site: SiteSettings, secret: str) -> None:
        self.is_open = bool(site.origins)
        self.pages: Counter[str] = Counter()
        self._secret = secret
        self._most_requests = site.requests_per_minute
        self._proxies = [ip_network(network) for network in site.trusted_proxies]
        self._limiter = RateLimiter()
        self._hop = lru_cache(4096)(self._describe_hop)

    def sign(self, value: msgspec.Struct) -> str:
        return self._signer(type(value)).sign(base64_encode(msgspec.json.encode(value))).decode()

    def verified[Kind: msgspec.Struct](self, token: str, kind: type[Kind]) -> Kind:
        try:
            return msgspec.json.decode(base64_decode(self._signer(kind).unsign(token)), type=kind)
        except BadData:
            raise Refusal(401, "this service has not issued that token") from None

    def admit(self, request: web.Request) -> None:
        self._limiter.admit(self.caller(request), self._most_requests, "requests from one address", time.time())

    def admit_new_reader(self, request: web.Request) -> None:
        most = self._most_requests // _REQUESTS_PER_NEW_READER
        self._limiter.admit(self.caller(request), most, "new readers from one address", time.time())

    def admit_reader(self, user_id: str) -> None:
        self._limiter.admit(user_id, _REQUESTS_OF_A_READER, "requests of one reader", time.time())

    def _signer(self, kind: type) -> Signer:
        """A token of one kind is worthless as another."""
        return Signer(self._secret, kind.__name__, digest_method=hashlib.sha256)

    def caller(self, request: web.Request) -> str:
        """The nearest hop that is no proxy of the site's. Whatever stands before it, the caller may have made up."""
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).rsplit(",", _MOST_HOPS)[-_MOST_HOPS:]
        for hop in filter(None, map(str.strip, (request.remote or "unknown", *reversed(forwarded)))):
            caller, is_proxy = self._hop(hop[:64])
            if not is_proxy:
                break
        return caller

    def _describe_hop(self, hop: str) -> tuple[str, bool]:
        host = (
            hop[1:].partition("]")[0] if hop.startswith("[") else hop.partition(":")[0] if hop.count(":") == 1 else hop
        )
        try:
            address = ip_address(host)
        except ValueError:
            return "unknown", False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        household = address.packed[:8]  # in IPv6 each has 2**64 addresses
        return household.hex(), any(address in network for network in self._proxies)
