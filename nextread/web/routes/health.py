"""For load balancers and orchestrators."""

from aiohttp import web

from nextread.web.access import needs
from nextread.web.backend import BACKEND
from nextread.web.keys import Level
from nextread.web.replies import reply, unavailable

routes = web.RouteTableDef()


@routes.get("/healthz")
@needs(Level.ANYONE)
async def get_health(request: web.Request) -> web.Response:
    """Whether this process answers."""
    return reply({"alive": True})


@routes.get("/readyz")
@needs(Level.ANYONE)
async def get_readiness(request: web.Request) -> web.Response:
    """Whether writes are being handled and every reader can be answered."""
    if missing := request.app[BACKEND].workers.missing():
        raise unavailable(missing)
    return reply({"ready": True})
