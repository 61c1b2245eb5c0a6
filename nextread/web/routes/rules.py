"""Blocks, pins and boosts, and the placements that they may name."""

from aiohttp import web

from messages.parsing.envelopes import decode_object
from messages.parsing.parser import to_json
from messages.placements import find_placement
from messages.queries import RulesQuery
from messages.replies import Accepted
from nextread.web.access import needs
from nextread.web.backend import BACKEND
from nextread.web.bodies import read_body
from nextread.web.keys import Level
from nextread.web.parameters import id_in_path
from nextread.web.replies import reply
from nextread.web.routes.articles import doubt_about
from nextread.web.writer import Record

routes = web.RouteTableDef()

_MOST_PORTALS = 500


@routes.get("/v1/rules")
@needs(Level.EDITOR)
async def get_rules(request: web.Request) -> web.Response:
    """The rules that the workers hold."""
    return reply((await request.app[BACKEND].workers.ask(RulesQuery())).body)


@routes.put("/v1/rules/{rule_id:[^/]+}")
@needs(Level.EDITOR)
async def put_rule(request: web.Request) -> web.Response:
    """Add a rule, or replace it. One for an unknown article is kept for when that comes, with a warning."""
    backend = request.app[BACKEND]
    rule = backend.parser.rule_from(id_in_path(request), decode_object(await read_body(request)))
    if rule.placement:  # a mistyped one would make a block hold nowhere
        find_placement(backend.placements, rule.placement)
    await backend.writer.write([Record(backend.topics.rules, to_json(rule), rule.rule_id)])
    return reply(Accepted(1, await doubt_about(backend, rule.article_id) if rule.article_id else None), 202)


@routes.delete("/v1/rules/{rule_id:[^/]+}")
@needs(Level.EDITOR)
async def delete_rule(request: web.Request) -> web.Response:
    """Remove a rule."""
    backend = request.app[BACKEND]
    await backend.writer.write([Record(backend.topics.rules, None, id_in_path(request))])
    return reply(Accepted(1), 202)


@routes.get("/v1/placements")
@needs(Level.EDITOR)
async def get_placements(request: web.Request) -> web.Response:
    """The placements of the settings, and the portals that articles have named."""
    backend = request.app[BACKEND]
    return reply({"placements": backend.placements, "portals": sorted(backend.articles.index.portals)[:_MOST_PORTALS]})
