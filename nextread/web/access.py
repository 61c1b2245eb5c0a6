"""Who may call what: API keys, and the checks that keep other sites' pages out."""

import base64
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from messages.urls import is_loopback
from nextread.settings import Settings
from nextread.web.keys import Keys, Level
from nextread.web.replies import Refusal
from nextread.web.sessions import PREFIX, Sessions

PUBLIC_PATH = "/public/"
_LEVELS: dict[Handler, Level] = {}
_HELD = web.RequestKey("level", Level)
_PAGES = ("/", "/desk", "/docs", "/docs/", "/openapi.json")  # they hold no data, so any site may link to them
# `sendBeacon` always sends credentials, and a browser drops it unless its preflight allows those.
_BEACONS = ("/v1/pageviews", "/v1/impressions", "/v1/conversions", PUBLIC_PATH)
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-API-Key",
    "Access-Control-Max-Age": "7200",
}


def needs[Route: Handler](level: Level) -> Callable[[Route], Route]:
    """A handler that does not say needs ADMIN."""

    def note(handler: Route) -> Route:
        _LEVELS[handler] = level
        return handler

    return note


def level_held(request: web.Request) -> Level:
    return Level(request.get(_HELD, Level.ADMIN))  # without keys, whoever is served may do everything


def level_needed(handler: Handler) -> Level:
    return _LEVELS.get(handler, Level.ADMIN)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = Keys(settings.http.host, settings.site.origins)
        self.sessions = Sessions(settings.kafka, self._keys)
        self._allowed_origins = settings.http.allowed_origins
        self._site_origins = settings.site.origins

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_allowed_origin = self._is_allowed_origin(request)
        if is_allowed_origin and request.method == "OPTIONS":
            return web.Response(status=204, headers=_PREFLIGHT)
        if is_public(request):
            self._check_site(request, is_allowed_origin)
            return await handler(request)
        if not is_allowed_origin and _is_from_another_origin(request):
            raise Refusal(403, "pages of another origin may not call this API: add the origin to http.allowed_origins")
        needed = level_needed(request.match_info.handler)
        if self._keys:
            self._check_key(request, needed)
        elif not _is_addressed_to_loopback(request):
            raise Refusal(403, "without API keys only localhost and loopback addresses are served")
        elif is_allowed_origin and needed > Level.WRITE:
            raise Refusal(403, f"pages of another origin need a key with {needed.name.lower()} rights for this")
        return await handler(request)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        headers = response.headers
        headers["X-Content-Type-Options"], headers["X-Frame-Options"] = "nosniff", "DENY"
        headers.setdefault("Cache-Control", "no-store")
        if self._is_allowed_origin(request):
            headers.setdefault("Access-Control-Allow-Origin", request.headers["Origin"])
            headers.add("Vary", "Origin")
            if request.path.startswith(_BEACONS):
                headers["Access-Control-Allow-Credentials"] = "true"

    def _is_allowed_origin(self, request: web.Request) -> bool:
        return request.headers.get("Origin") in (self._site_origins if is_public(request) else self._allowed_origins)

    def _check_site(self, request: web.Request, is_allowed_origin: bool) -> None:
        if not self._site_origins:
            raise Refusal(403, "the widget is off until site.origins names the site")
        if not is_allowed_origin and request.method not in ("GET", "HEAD"):  # those only get the script
            origin = request.headers.get("Origin", "").encode(errors="replace")
            raise Refusal(403, "the origin is not in site.origins", message=origin)

    def _check_key(self, request: web.Request, needed: Level) -> None:
        key = key_in(request)
        held = request[_HELD] = self._keys.level_of(key) or self.sessions.level_of(key)
        if held == Level.ANYONE < needed:
            # Not a Basic challenge: a browser would ask for the key itself, and keep it until it is closed.
            raise Refusal(401, _want_of(key), {"WWW-Authenticate": "Bearer"})
        if held < needed:
            raise Refusal(403, f"this needs a key with {needed.name.lower()} rights")


ACCESS = web.AppKey("access", Access)


def is_public(request: web.Request) -> bool:
    """By the path as it is routed."""
    return request.rel_url.path_safe.startswith(PUBLIC_PATH)


def _want_of(key: bytes) -> str:
    if not key:
        return "send an API key, as in `Authorization: Bearer KEY`"
    return "the session has ended: log in again" if key.startswith(PREFIX) else "unknown key"


def _is_from_another_origin(request: web.Request) -> bool:
    """Images and scripts send no Origin, but browsers say where they are from."""
    headers = request.headers
    if "Origin" in headers:
        return headers["Origin"].partition("://")[2] != request.host
    is_link = request.path in _PAGES and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link


def _is_addressed_to_loopback(request: web.Request) -> bool:
    """A page whose name was pointed at this machine is of the same origin, but it still sends that name."""
    host = request.host.lower()
    return is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])


def key_in(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    key = credentials if scheme.lower() == "bearer" else request.headers.get("X-API-Key", "")
    return key.strip().encode(errors="replace")
