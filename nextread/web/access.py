"""Who may call what: API keys, and the checks that keep other sites' pages out."""

import base64
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from nextread.web.keys import Keys, Level
from nextread.web.replies import Refusal
from nextread.web.settings import is_loopback

_LEVELS: dict[Handler, Level] = {}
_HELD = web.RequestKey("level", Level)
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
    def __init__(self, keys: Keys, allowed_origins: tuple[str, ...]) -> None:
        self._keys = keys
        self._allowed_origins = allowed_origins

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_allowed_origin = request.headers.get("Origin") in self._allowed_origins
        if is_allowed_origin and request.method == "OPTIONS":
            return web.Response(status=204, headers=_PREFLIGHT)
        if not is_allowed_origin and _is_from_another_origin(request):
            raise Refusal(403, "pages of another origin may not call this API: add the origin to http.allowed_origins")
        needed = level_needed(request.match_info.handler)
        if self._keys:
            self._check_key(request, needed)
        elif not _is_addressed_to_loopback(request):
            raise Refusal(403, "without API keys only localhost and loopback addresses are served")
        elif is_allowed_origin and needed == Level.ADMIN:
            raise Refusal(403, "pages of another origin need an admin key for this")
        return await handler(request)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        headers = response.headers
        headers["X-Content-Type-Options"], headers["X-Frame-Options"] = "nosniff", "DENY"
        headers.setdefault("Cache-Control", "no-store")
        if (origin := request.headers.get("Origin")) in self._allowed_origins:
            headers["Access-Control-Allow-Origin"], headers["Vary"] = origin or "", "Origin"

    def _check_key(self, request: web.Request, needed: Level) -> None:
        held = request[_HELD] = self._keys.level_of(_key_in(request))
        if held == Level.ANYONE < needed:
            # The challenge makes a browser ask for the key of the dashboard.
            challenge = {"WWW-Authenticate": 'Basic realm="nextread"' if needed == Level.ADMIN else "Bearer"}
            raise Refusal(401, "send an API key, as in `Authorization: Bearer KEY`", challenge)
        if held < needed:
            raise Refusal(403, f"this needs a key with {needed.name.lower()} rights")


def _is_from_another_origin(request: web.Request) -> bool:
    """Images and scripts send no Origin, but browsers say where they are from. A link to the dashboard is harmless."""
    headers = request.headers
    if "Origin" in headers:
        return headers["Origin"].partition("://")[2] != request.host
    is_link = request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link


def _is_addressed_to_loopback(request: web.Request) -> bool:
    """A page whose name was pointed at this machine is of the same origin, but it still sends that name."""
    host = request.host.lower()
    return is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])


def _key_in(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    key = credentials if scheme.lower() == "bearer" else request.headers.get("X-API-Key", "")
    return key.strip().encode(errors="replace")
