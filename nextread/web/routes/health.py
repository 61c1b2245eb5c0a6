"""For load balancers and orchestrators."""

import msgspec
from aiohttp import web

from messages.problems import Problem
from nextread.web.access import level_held, needs
from nextread.web.backend import BACKEND
from nextread.web.keys import Level
from nextread.web.replies import reply

routes = web.RouteTableDef()


@routes.get("/healthz")
@needs(Level.ANYONE)
async def get_health(request: web.Request) -> web.Response:
    """Whether this process answers."""
    return reply({"alive": True})


@routes.get("/readyz")
@needs(Level.ANYONE)
async def get_readiness(request: web.Request) -> web.Response:
    """Whether writes are being handled and every reader can be answered, and what else is wrong."""
    backend = request.app[BACKEND]
    outage = backend.writer.problem() or backend.workers.outage
    if backend.gate.is_open and not backend.articles.is_loaded:  # the widget's pageviews would match no article
        outage = outage or Problem("role_down", "The web role is loading the articles")
    problems = list(dict.fromkeys(filter(None, [outage, *backend.workers.problems])))
    if level_held(request) == Level.ANYONE:  # a cause may name hosts and paths
        problems = [Problem(problem.kind, problem.kind.replace("_", " ")) for problem in problems]
    told = {"problems": msgspec.to_builtins(problems)} if problems else {}
    if outage:
        return reply({"error": problems[0].cause} | told, 503, {"Retry-After": "1"})
    return reply({"ready": True} | told)
