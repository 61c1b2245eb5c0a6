"""Pageviews, articles and impressions, on their way to the public topics."""

import time

import msgspec
from aiohttp import web

from messages.parsing import to_json
from nextread.web.access import needs
from nextread.web.backend import BACKEND, wall_ms
from nextread.web.bodies import messages_in
from nextread.web.keys import Level
from nextread.web.parameters import id_in_path
from nextread.web.replies import reply

routes = web.RouteTableDef()


@routes.post("/v1/pageviews")
@needs(Level.WRITE)
async def post_pageviews(request: web.Request) -> web.Response:
    """Record pageviews. Views of front pages are skipped."""
    backend = request.app[BACKEND]
    views = [view for view in await messages_in(request, lambda raw: backend.parser.pageview(raw, wall_ms())) if view]
    await backend.writer.write([(backend.topics.pageviews, to_json(view), view.user_id) for view in views])
    backend.in_transit.add(views, time.monotonic())
    return reply({"accepted": len(views)}, 202)


@routes.post("/v1/articles")
@needs(Level.WRITE)
async def post_articles(request: web.Request) -> web.Response:
    """Add articles, or replace them whole."""
    backend = request.app[BACKEND]
    articles = await messages_in(request, backend.parser.article_record)
    await backend.writer.write([(backend.topics.articles, to_json(item), item.article_id) for item in articles])
    return reply({"accepted": len(articles)}, 202)


@routes.delete("/v1/articles/{article_id:[^/]+}")
@needs(Level.WRITE)
async def delete_article(request: web.Request) -> web.Response:
    """Withdraw an article."""
    backend = request.app[BACKEND]
    await backend.writer.write([(backend.topics.articles, None, id_in_path(request))])
    return reply({"accepted": 1}, 202)


@routes.post("/v1/impressions")
@needs(Level.WRITE)
async def post_impressions(request: web.Request) -> web.Response:
    """Record that lists were shown."""
    backend = request.app[BACKEND]
    shown = await messages_in(request, lambda raw: backend.parser.impression(raw, wall_ms()))
    await backend.writer.write(
        [(backend.topics.impressions, msgspec.json.encode(item), item.user_id) for item in shown]
    )
    return reply({"accepted": len(shown)}, 202)
