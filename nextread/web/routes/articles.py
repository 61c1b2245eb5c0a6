"""Articles: adding, finding, reading, correcting and withdrawing them."""

import msgspec
from aiohttp import web
from msgspec.structs import replace

from messages.parsing.envelopes import decode_object
from messages.parsing.parser import to_json
from messages.replies import Accepted
from nextread.web.access import needs
from nextread.web.backend import BACKEND, Backend
from nextread.web.bodies import messages_in, read_body
from nextread.web.keys import Level
from nextread.web.parameters import SearchParameters, id_in_path, parameters_of
from nextread.web.replies import Refusal, reply, unavailable
from nextread.web.writer import Record

routes = web.RouteTableDef()

_PATH = "/v1/articles/{article_id:[^/]+}"
_PATCH_ATTEMPTS = 5


@routes.post("/v1/articles")
@needs(Level.WRITE)
async def post_articles(request: web.Request) -> web.Response:
    """Add articles, or replace them whole."""
    backend = request.app[BACKEND]
    articles = await messages_in(request, backend.parser.article_record)
    await backend.writer.write([Record(backend.topics.articles, to_json(item), item.article_id) for item in articles])
    return reply(Accepted(len(articles)), 202)


@routes.get("/v1/articles")
@needs(Level.WRITE)
async def search_articles(request: web.Request) -> web.Response:
    """Find articles by id, URL or words of the title, latest first. They come without their bodies."""
    asked = parameters_of(request, SearchParameters)
    found = await request.app[BACKEND].articles.search(asked.q, asked.limit)
    return reply({"items": [msgspec.Raw(to_json(replace(article, body=None))) for article in found]})


@routes.get(_PATH)
@needs(Level.WRITE)  # it also gives what is under embargo or behind the paywall
async def get_article(request: web.Request) -> web.Response:
    """The article as it was last accepted."""
    article, _ = await request.app[BACKEND].articles.find(article_id := id_in_path(request))
    if not article:
        raise Refusal(404, no_such_article(article_id))
    return reply(to_json(article))


@routes.patch(_PATH)
@needs(Level.WRITE)
async def patch_article(request: web.Request) -> web.Response:
    """Change only the named fields, and get the whole article. A null empties a field."""
    backend, article_id, changes = request.app[BACKEND], id_in_path(request), decode_object(await read_body(request))
    async with backend.articles.editing:
        # The intake drops a patch that another change has overtaken, so it is made again until it shows.
        for _ in range(_PATCH_ATTEMPTS):
            article, position = await backend.articles.find(article_id)
            if not article:
                raise Refusal(404, no_such_article(article_id))
            if (patched := backend.parser.patched(article, changes)) == article:
                return reply(to_json(article))
            await backend.writer.write([Record(backend.topics.articles, to_json(patched), article_id, position)])
    raise unavailable("the article keeps changing")


@routes.delete(_PATH)
@needs(Level.WRITE)
async def delete_article(request: web.Request) -> web.Response:
    """Withdraw an article."""
    backend, article_id = request.app[BACKEND], id_in_path(request)
    warning = await doubt_about(backend, article_id)
    await backend.writer.write([Record(backend.topics.articles, None, article_id)])  # it may still be on its way
    if warning == no_such_article(article_id):
        raise Refusal(404, no_such_article(article_id))
    return reply(Accepted(1, warning), 202)


def no_such_article(article_id: str) -> str:
    return f"no such article is known: {article_id!r}"


async def doubt_about(backend: Backend, article_id: str) -> str | None:
    """The warning for an editor's write, so that a mistyped id does not look like success."""
    try:
        return None if await backend.articles.is_known(article_id) else no_such_article(article_id)
    except Refusal as refusal:
        return f"the article's id could not be checked, as {refusal}"
