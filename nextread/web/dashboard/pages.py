"""The dashboard's pages and their files. They hold no data, so they need no key."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from jinja2 import Environment, PackageLoader

from nextread.web.access import needs
from nextread.web.keys import Level

routes = web.RouteTableDef()

_ASSETS = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_HEADERS = {"Referrer-Policy": "same-origin", "Cache-Control": "no-cache"}
# Plotly writes style elements and attributes of its own, so styles are the one thing that cannot be pinned.
_POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "script-src 'self'; connect-src 'self'; frame-ancestors 'none'"
)


@routes.get("/")
@routes.get("/desk")
@needs(Level.ANYONE)
async def get_page(request: web.Request) -> web.Response:
    html, headers = _page(request.path[1:] or "overview"), _HEADERS | {"Content-Security-Policy": _POLICY}
    return web.Response(text=html, content_type="text/html", headers=headers)


@routes.get("/dashboard/plotly.min.js")
@needs(Level.ANYONE)
async def get_plotly(request: web.Request) -> web.FileResponse:
    return web.FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"), headers=_HEADERS)


@routes.get("/dashboard/{name}")
@needs(Level.ANYONE)
async def get_asset(request: web.Request) -> web.FileResponse:
    if not (path := _ASSETS.get(request.match_info["name"])):
        raise web.HTTPNotFound
    return web.FileResponse(path, headers=_HEADERS)


@cache
def _page(name: str) -> str:
    return (
        Environment(loader=PackageLoader(__package__), autoescape=True).get_template(f"{name}.html").render(page=name)
    )
