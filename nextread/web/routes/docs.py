"""The OpenAPI document, and Swagger UI from its installed package, so that it works offline."""

from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from aiohttp import web

from nextread.web.access import needs
from nextread.web.keys import Level
from nextread.web.openapi import openapi
from nextread.web.replies import reply

routes = web.RouteTableDef()

_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>nextread API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<script defer src="docs/swagger-ui-bundle.js"></script>
<script defer src="docs/start.js"></script>
<div id="api"></div>
</html>"""
_START = 'SwaggerUIBundle({ url: "openapi.json", dom_id: "#api", validatorUrl: null });'


@routes.get("/openapi.json")
@needs(Level.ANYONE)
async def get_openapi(request: web.Request) -> web.Response:
    return reply(_document(request.app))


@lru_cache(1)  # anyone may ask for it, and it takes milliseconds to make
def _document(app: web.Application) -> dict[str, Any]:
    return openapi(app.router.routes())


@routes.get("/docs")
@needs(Level.ANYONE)
async def get_page(request: web.Request) -> web.Response:
    return web.Response(text=_PAGE, content_type="text/html", headers={"Content-Security-Policy": _POLICY})


@routes.get("/docs/start.js")
@needs(Level.ANYONE)
async def get_script(request: web.Request) -> web.Response:
    return web.Response(text=_START, content_type="text/javascript")


@routes.get(r"/docs/{name:swagger-ui\.css|swagger-ui-bundle\.js}")
@needs(Level.ANYONE)
async def get_asset(request: web.Request) -> web.FileResponse:
    return web.FileResponse(Path(str(files("swagger_ui") / "static" / request.match_info["name"])))
