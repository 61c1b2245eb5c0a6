"""Lists: for a reader, for no one in particular, of what is trending, and of similar articles."""

import secrets
import time

import msgspec
from aiohttp import web

from messages.events import stable_key
from messages.experiments import Impression
from nextread.web.access import needs
from nextread.web.backend import BACKEND, wall_ms
from nextread.web.keys import Level
from nextread.web.parameters import Filters, PageFilters, ReaderFilters, id_in_path, parameters_of
from nextread.web.replies import reply, unavailable
from nextread.web.writer import Record
from serving.vectors.similar import Likeness

routes = web.RouteTableDef()

_NEIGHBOURS_SEARCHED = (32, 200, 4000)  # the next only if the filters leave too few


@routes.get("/v1/users/{user_id:[^/]+}/recommendations", allow_head=False)
@needs(Level.READ)
async def get_recommendations(request: web.Request) -> web.Response:
    """What this reader should read next. During an experiment it logs an impression."""
    backend, user_id, asked = request.app[BACKEND], id_in_path(request), parameters_of(request, ReaderFilters)
    list_id, in_transit = secrets.token_hex(16), backend.in_transit.of(user_id, time.monotonic())
    query = asked.query(user_id=user_id, recommendation_id=list_id, article_id=asked.article_id, in_transit=in_transit)
    answer = await backend.workers.ask(query)
    backend.in_transit.drop(user_id, in_transit[: answer.arrived])
    if answer.group and not asked.preview:
        shown = Impression(list_id, user_id, wall_ms(), answer.group, answer.portal_id)
        backend.writer.write_later([Record(backend.topics.impressions, msgspec.json.encode(shown), user_id)])
    return reply(answer.body)


@routes.get("/v1/recommendations")
@needs(Level.READ)
async def get_anonymous_recommendations(request: web.Request) -> web.Response:
    """A list for a reader who gave no consent. It has no ids, and nothing is stored."""
    asked = parameters_of(request, PageFilters)
    return reply((await request.app[BACKEND].workers.ask(asked.query(article_id=asked.article_id))).body)


@routes.get("/v1/trending")
@needs(Level.READ)
async def get_trending(request: web.Request) -> web.Response:
    """What most readers are reading now, on the named portal or else on the busiest."""
    query = parameters_of(request, Filters).query(purpose="trending")
    return reply((await request.app[BACKEND].workers.ask(query)).body)


@routes.get("/v1/articles/{article_id:[^/]+}/similar")
@needs(Level.READ)
async def get_similar(request: web.Request) -> web.Response:
    """Articles that are near in meaning, with cosines. There are none before the first model, or without text."""
    backend, article_id, asked = request.app[BACKEND], id_in_path(request), parameters_of(request, Filters)
    if not backend.similar:
        raise unavailable("this web role was started without --milvus")
    version = backend.workers.model_version
    for most in (most for most in _NEIGHBOURS_SEARCHED if most > asked.limit):
        likeness = Likeness(stable_key(article_id), asked.publisher_id, asked.portal_id, most)
        if (near := await backend.similar.of(version, likeness)) is None:
            raise unavailable("Milvus does not answer")
        query = asked.query(purpose="similar", article_id=article_id, neighbours=[*near], cosines=[*near.values()])
        answer = await backend.workers.ask(query)
        if len(near) < most or len(msgspec.json.decode(answer.body)["items"]) == asked.limit:
            break
    return reply(answer.body)
