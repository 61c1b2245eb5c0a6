"""The OpenAPI document, and Swagger UI from its installed package, so that it works offline."""

from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from aiohttp import web

from nextread.web.access import needs
from nextread.web.keys import Level
from nextread.web.openapi.document import openapi
from nextread.web.replies import reply

routes = web.RouteTableDef()

_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"
_STATIC = Path(__file__).with_name("static")


@routes.get("/openapi.json")
@needs(Level.ANYONE)
async def get_openapi(request: web.Request) -> web.Response:
    return reply(_document(request.app))


@lru_cache(1)  # anyone may ask for it, and it takes milliseconds to make
def _document(app: web.Application) -> dict[str, Any]:
    return openapi(app.router.routes())


@routes.get("/docs")
@needs(Level.ANYONE)
async def get_page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "docs.html", headers={"Content-Security-Policy": _POLICY})


@routes.get("/docs/")
@needs(Level.ANYONE)
async def redirect_to_page(request: web.Request) -> web.Response:
    raise web.HTTPFound("../docs")  # relative, for a proxy that serves the API under a path


@routes.get("/docs/start.js")
@needs(Level.ANYONE)
async def get_script(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "start.js")


@routes.get(r"/docs/{name:swagger-ui\.css|swagger-ui-bundle\.js}")
@needs(Level.ANYONE)
async def get_asset(request: web.Request) -> web.FileResponse:
    return web.FileResponse(Path(str(files("swagger_ui") / "static" / request.match_info["name"])))
