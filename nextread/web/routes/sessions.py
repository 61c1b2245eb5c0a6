"""Logging in to the dashboard, and out."""

from aiohttp import web

from messages.replies import Rights, Session
from nextread.web.access import ACCESS, key_in, level_held, needs
from nextread.web.keys import Level
from nextread.web.replies import reply

routes = web.RouteTableDef()


@routes.get("/v1/session")
@needs(Level.READ)
async def get_rights(request: web.Request) -> web.Response:
    """What this key or session may do."""
    return reply(Rights(level_held(request).name.lower()))


@routes.post("/v1/session")
@needs(Level.EDITOR)
async def log_in(request: web.Request) -> web.Response:
    return reply(Session(request.app[ACCESS].sessions.begin(key_in(request))))


@routes.delete("/v1/session")
@needs(Level.EDITOR)
async def log_out(request: web.Request) -> web.Response:
    await request.app[ACCESS].sessions.end(key_in(request))
    return reply(Rights(Level.ANYONE.name.lower()))
