"""Lists: a reader's own, a page in their order, one for anyone, what is trending, and similar articles."""

import secrets
import time
from typing import Any

import msgspec
from aiohttp import web

from messages.events import Impression, stable_key
from messages.parsing.parser import to_json
from nextread.web.access import needs
from nextread.web.backend import BACKEND, wall_ms
from nextread.web.bodies import read_body
from nextread.web.keys import Level
from nextread.web.parameters import Filters, PageFilters, RankFilters, ReaderFilters, id_in_path, parameters_of
from nextread.web.replies import reply, unavailable
from nextread.web.writer import Record
from serving.vectors.similar import Likeness

routes = web.RouteTableDef()

_NEIGHBOURS_SEARCHED = (32, 200, 4000)  # the next only if the filters leave too few


@routes.get("/v1/users/{user_id:[^/]+}/recommendations", allow_head=False)
@needs(Level.READ)
async def get_recommendations(request: web.Request) -> web.Response:
    """What this reader should read next. During an experiment it logs an impression."""
    return await _readers_list(request, parameters_of(request, ReaderFilters))


@routes.post("/v1/users/{user_id:[^/]+}/rank")
@needs(Level.READ)
async def rank_articles(request: web.Request) -> web.Response:
    """Put up to 500 articles in order for this reader. Only those that may not be shown are left out."""
    asked, page = parameters_of(request, RankFilters), request.app[BACKEND].parser.page(await read_body(request))
    return await _readers_list(request, asked, purpose="page", page=page)


async def _readers_list(request: web.Request, asked: ReaderFilters | RankFilters, **fields: Any) -> web.Response:
    backend, user_id, list_id = request.app[BACKEND], id_in_path(request), secrets.token_hex(16)
    query = asked.query(backend.placements, user_id=user_id, recommendation_id=list_id, **fields)
    query.article_id = asked.article_id
    answer = await backend.list_for(query)
    is_logged = answer.group or (asked.placement and backend.placements[asked.placement].logs_impressions)
    if is_logged and not asked.preview:
        where = answer.group, answer.portal_id, asked.placement
        shown = Impression(list_id, user_id, wall_ms(), *where, tuple(answer.article_ids))
        if backend.writer.write_later([Record(backend.topics.impressions, to_json(shown), user_id)]):
            backend.in_transit.add([shown], time.monotonic())
    return reply(answer.body)


@routes.get("/v1/recommendations")
@needs(Level.READ)
async def get_anonymous_recommendations(request: web.Request) -> web.Response:
    """A list for a reader who gave no consent. It has no ids, and nothing is stored."""
    backend, asked = request.app[BACKEND], parameters_of(request, PageFilters)
    return reply((await backend.workers.ask(asked.query(backend.placements, article_id=asked.article_id))).body)


@routes.get("/v1/trending")
@needs(Level.READ)
async def get_trending(request: web.Request) -> web.Response:
    """What most readers are reading now, on the named portal or else on the busiest."""
    query = parameters_of(request, Filters).query(request.app[BACKEND].placements, purpose="trending")
    return reply((await request.app[BACKEND].workers.ask(query)).body)


@routes.get("/v1/articles/{article_id:[^/]+}/similar")
@needs(Level.READ)
async def get_similar(request: web.Request) -> web.Response:
    """Articles that are near in meaning, with cosines. There are none before the first model, or without text."""
    backend, article_id, asked = request.app[BACKEND], id_in_path(request), parameters_of(request, Filters)
    if not backend.similar:
        raise unavailable("this web role was started without --milvus")
    version = backend.workers.searched_version
    query = asked.query(backend.placements, purpose="similar", model_version=version)
    for most in (most for most in _NEIGHBOURS_SEARCHED if most > query.limit):
        likeness = Likeness(stable_key(article_id), asked.publisher_id, asked.portal_id, most)
        if (near := await backend.similar.of(version, likeness)) is None:
            raise unavailable("Milvus does not answer")
        query.article_id, query.neighbours, query.cosines = article_id, [*near], [*near.values()]
        answer = await backend.workers.ask(query)
        if len(near) < most or len(msgspec.json.decode(answer.body)["items"]) == query.limit:
            break
    return reply(answer.body)
