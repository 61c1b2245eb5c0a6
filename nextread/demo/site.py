"""The generated newsroom as a small site. It uses the service as any site would: through the one script tag."""

import time
from collections.abc import Sequence
from pathlib import Path

from aiohttp import web
from jinja2 import Environment, PackageLoader

from messages.events import Article
from nextread.demo.pictures import picture

PORTAL = "coast"
FRONT, BOX = "front", "box"  # its placements
_STORIES_SHOWN = 13


class NewsSite:
    def __init__(self, articles: Sequence[Article]) -> None:
        """`articles` are in the order of their publication, and each appears at its time."""
        self.api: str | None = None  # once readers may come: a live pageview would end the warming up
        self._articles = {article.article_id: article for article in articles}
        self._sections = sorted({article.categories[0] for article in articles})
        self._templates = Environment(loader=PackageLoader(__package__), autoescape=True)
        self._templates.filters["age"] = _age

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_static("/static", Path(__file__).with_name("static"))
        app.router.add_get("/pictures/{section}/{article_id}.svg", self._picture)
        app.router.add_get("/{section:[a-z]*}", self._section)
        app.router.add_get("/{section}/{article_id}", self._article)
        return app

    async def _section(self, request: web.Request) -> web.Response:
        section, now_ms = request.match_info["section"], time.time() * 1000
        if section and section not in self._sections:
            raise web.HTTPNotFound
        stories = [
            article
            for article in reversed(self._articles.values())
            if (article.published_at_ms or 0) <= now_ms
            and article.portal_id in (None, PORTAL)
            and section in ("", article.category)
        ]
        return self._page("section.html", section=section, stories=stories[:_STORIES_SHOWN], placement=FRONT)

    async def _article(self, request: web.Request) -> web.Response:
        if not (article := self._articles.get(request.match_info["article_id"])):
            raise web.HTTPNotFound
        return self._page("article.html", section=article.category, article=article, placement=BOX)

    async def _picture(self, request: web.Request) -> web.Response:
        return web.Response(text=picture(**request.match_info), content_type="image/svg+xml")

    def _page(self, name: str, **values: object) -> web.Response:
        page = self._templates.get_template(name).render(api=self.api, portal=PORTAL, sections=self._sections, **values)
        return web.Response(text=page, content_type="text/html", headers={"Cache-Control": "no-store"})


def _age(published_ms: int) -> str:
    minutes = max(int(time.time() - published_ms / 1000) // 60, 1)
    return f"{minutes} min ago" if minutes < 60 else f"{minutes // 60} h ago"
