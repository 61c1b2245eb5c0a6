"""Pageviews, impressions and conversions, on their way to the public topics."""

from aiohttp import web

from messages.page_events import Skip
from messages.parsing.parser import to_json
from messages.replies import Accepted
from nextread.web.access import needs
from nextread.web.backend import BACKEND, wall_ms
from nextread.web.bodies import messages_in
from nextread.web.keys import Level
from nextread.web.replies import reply
from nextread.web.writer import Record

routes = web.RouteTableDef()


@routes.post("/v1/pageviews")
@needs(Level.WRITE)
async def post_pageviews(request: web.Request) -> web.Response:
    """Record pageviews. One without a time gets the server's. Front pages and other events are skipped."""
    backend, now_ms = request.app[BACKEND], wall_ms()
    parsed = await messages_in(request, lambda raw: backend.parser.pageview(raw, wall_ms(), default_ms=now_ms))
    views = [view for view in parsed if not isinstance(view, Skip)]
    backend.skipped.update(reason.value for reason in parsed if isinstance(reason, Skip))
    await backend.record_pageviews(views)
    return reply(Accepted(len(views)), 202)


@routes.post("/v1/impressions")
@needs(Level.WRITE)
async def post_impressions(request: web.Request) -> web.Response:
    """Record that lists were shown. One without a time gets the server's."""
    backend, now_ms = request.app[BACKEND], wall_ms()
    shown = await messages_in(request, lambda raw: backend.parser.impression(raw, wall_ms(), now_ms))
    await backend.record_impressions(shown)
    return reply(Accepted(len(shown)), 202)


@routes.post("/v1/conversions")
@needs(Level.WRITE)
async def post_conversions(request: web.Request) -> web.Response:
    """Record that readers have subscribed. Each needs its time, by which it is known if it is sent again."""
    backend = request.app[BACKEND]
    made = await messages_in(request, lambda raw: backend.parser.conversion(raw, wall_ms()))
    await backend.writer.write([Record(backend.topics.conversions, to_json(item), item.user_id) for item in made])
    return reply(Accepted(len(made)), 202)
