"""The public endpoints. A caller acts only as the reader of its token, on known articles, at the server's time."""

import secrets

import msgspec
from aiohttp import web
from msgspec.structs import replace

from messages.events import Impression, Pageview
from messages.parsing.values import Rejected
from messages.replies import Accepted
from nextread.web.access import PUBLIC_PATH
from nextread.web.backend import BACKEND, Backend, wall_ms
from nextread.web.bodies import read_body
from nextread.web.parameters import Filters
from nextread.web.replies import reply
from nextread.web.widget.messages import (
    MOST_ITEMS,
    ImpressionRequest,
    Links,
    ListRequest,
    PageviewRequest,
    Reader,
    ReadingRequest,
    Visit,
)
from nextread.web.widget.script import widget_script
from ranking.state.clock import HOUR_MS
from streams.kafka.article_index import Indexed

routes = web.RouteTableDef()

MAX_BODY_BYTES = 32 * 1024
_USUAL_ITEMS = 5
_RECEIPTS_LAST_MS = 4 * HOUR_MS  # a later pageview could be taken for a replayed one
_SCRIPT_HEADERS = {
    "Cache-Control": "public, max-age=3600",
    "Vary": "Accept-Encoding",
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
}


@routes.get(f"{PUBLIC_PATH}widget.js")
async def get_script(request: web.Request) -> web.Response:
    script = widget_script()
    headers = _SCRIPT_HEADERS | {"ETag": script.etag}
    if request.headers.get("If-None-Match") == script.etag:
        return web.Response(status=304, headers=headers)
    is_packed = "gzip" in request.headers.get("Accept-Encoding", "")
    body, encoding = (script.packed, {"Content-Encoding": "gzip"}) if is_packed else (script.plain, {})
    return web.Response(body=body, headers=headers | encoding, content_type="text/javascript", charset="utf-8")


@routes.post(f"{PUBLIC_PATH}readers")
async def post_reader(request: web.Request) -> web.Response:
    gate, user_id = request.app[BACKEND].gate, f"web-{secrets.token_hex(16)}"
    gate.admit_new_reader(request)
    return reply({"user_id": user_id, "token": gate.sign(Reader(user_id))})


@routes.post(f"{PUBLIC_PATH}pageviews")
async def post_pageview(request: web.Request) -> web.Response:
    backend, asked = request.app[BACKEND], await _read(request, PageviewRequest)
    user_id, article = _reader(backend, asked.token), _article_at(backend, asked.url)
    leading_here = (click for click in asked.clicks if article and _article_at(backend, click.url) == article)
    list_id = next((click.recommendation_id for click in leading_here), None)
    origin = _portal(backend, asked.portal_id), list_id, asked.device, asked.referrer
    visit = Visit(user_id, wall_ms(), asked.url, *origin, asked.is_subscriber)
    backend.gate.pages["articles" if article else "other pages"] += 1
    if article:
        await backend.record_pageviews([_pageview(visit, article)])
    return reply({"is_article": bool(article), "receipt": backend.gate.sign(visit)}, 202)


@routes.post(f"{PUBLIC_PATH}readings")
async def post_reading(request: web.Request) -> web.Response:
    backend, asked = request.app[BACKEND], await _read(request, ReadingRequest)
    visit = backend.gate.verified(asked.receipt, Visit)
    backend.gate.admit_reader(visit.user_id)
    article, passed_ms = _article_at(backend, visit.url), max(wall_ms() - visit.timestamp_ms, 0)
    if not article or passed_ms > _RECEIPTS_LAST_MS:
        return reply(Accepted(0), 202)
    engaged_s = min(asked.engaged_s, passed_ms / 1000)
    await backend.record_pageviews(
        [replace(_pageview(visit, article), fraction_read=asked.fraction_read, engaged_s=engaged_s)]
    )
    return reply(Accepted(1), 202)


@routes.post(f"{PUBLIC_PATH}lists")
async def post_list(request: web.Request) -> web.Response:
    backend, asked = request.app[BACKEND], await _read(request, ListRequest)
    limit = asked.limit or (None if asked.placement else _USUAL_ITEMS)
    place = Filters(placement=asked.placement, portal_id=_portal(backend, asked.portal_id), limit=limit)
    query = place.query(backend.placements)
    query.limit, query.is_subscriber = min(query.limit, MOST_ITEMS), asked.is_subscriber
    if article := _article_at(backend, asked.url):
        query.article_id = article.article_id
        query.publisher_id, query.portal_id = article.publisher_id, query.portal_id or article.portal_id
    if asked.token is not None:
        query.user_id, query.recommendation_id = _reader(backend, asked.token), secrets.token_hex(16)
    answer = await backend.list_for(query)
    links = msgspec.json.decode(answer.body, type=Links)
    if query.user_id and query.recommendation_id:
        where = answer.group, answer.portal_id, asked.placement
        offered = Impression(query.recommendation_id, query.user_id, wall_ms(), *where, tuple(answer.article_ids))
        links.receipt = backend.gate.sign(offered)
    return reply(links)


@routes.post(f"{PUBLIC_PATH}impressions")
async def post_impression(request: web.Request) -> web.Response:
    backend, asked = request.app[BACKEND], await _read(request, ImpressionRequest)
    offered = backend.gate.verified(asked.receipt, Impression)
    backend.gate.admit_reader(offered.user_id)
    if wall_ms() - offered.timestamp_ms > _RECEIPTS_LAST_MS:
        return reply(Accepted(0), 202)
    shown = tuple(article_id for place, article_id in enumerate(offered.article_ids) if place in asked.shown)
    await backend.record_impressions([replace(offered, timestamp_ms=wall_ms(), article_ids=shown)])
    return reply(Accepted(1), 202)


async def _read[Kind](request: web.Request, kind: type[Kind]) -> Kind:
    request.app[BACKEND].gate.admit(request)
    try:
        return msgspec.json.decode(await read_body(request.clone(client_max_size=MAX_BODY_BYTES)), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Rejected("the body is not as the widget sends it", str(error)) from None


def _reader(backend: Backend, token: str) -> str:
    user_id = backend.gate.verified(token, Reader).user_id
    backend.gate.admit_reader(user_id)
    return user_id


def _article_at(backend: Backend, url: str) -> Indexed | None:
    article = backend.articles.index.at(url)
    return None if not article or article.is_withdrawn else article


def _portal(backend: Backend, portal_id: str | None) -> str | None:
    """Made-up ones would use up the portals that the workers and the report keep apart."""
    if portal_id and portal_id not in backend.articles.index.portals:
        raise Rejected("no article is of that portal", portal_id)
    return portal_id


def _pageview(visit: Visit, article: Indexed) -> Pageview:
    return Pageview(
        visit.user_id,
        article.article_id,
        visit.timestamp_ms,
        article.publisher_id,
        visit.portal_id or article.portal_id,
        recommendation_id=visit.recommendation_id,
        device=visit.device,
        referrer=visit.referrer,
        is_subscriber=visit.is_subscriber,
    )
