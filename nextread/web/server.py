"""The web role."""

import asyncio
import logging
from pathlib import Path
from threading import Event as Flag

from aiohttp import web
from aiohttp.http import HttpProcessingError

from messages.errors import UserError
from nextread.plan import Plan
from nextread.web.access import ACCESS, Access
from nextread.web.backend import BACKEND, Backend
from nextread.web.bodies import MAX_BODY_BYTES
from nextread.web.dashboard import handlers, pages
from nextread.web.openapi import routes as docs
from nextread.web.replies import failures_as_json
from nextread.web.routes import articles, events, health, lists, readers, rules, sessions
from nextread.web.widget import routes as widget
from streams.status.heartbeat import Heartbeat

log = logging.getLogger(__name__)
# aiohttp quotes the malformed line of a request, which may hold a key or a reader's id.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

MAX_URL_BYTES = 32_768
_STOP_WITHIN_S = 2.0


def make_app(plan: Plan) -> web.Application:
    settings, backend, access = plan.settings, Backend(plan), Access(plan.settings)
    middlewares = [failures_as_json, backend.refusals.count, access.guard]
    app = web.Application(middlewares=middlewares, client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(access.add_headers)
    app[BACKEND], app[ACCESS] = backend, access
    for module in (events, articles, lists, readers, rules, sessions, health, docs, pages, widget):
        app.add_routes(module.routes)
    app.add_routes(handlers.routes(settings.kafka, Path(settings.service.model_dir)))
    return app


async def serve(plan: Plan, name: str, stop: Flag) -> None:
    app, http = make_app(plan), plan.settings.http
    backend = app[BACKEND]
    runner = web.AppRunner(
        app, access_log=None, logger=log, max_line_size=MAX_URL_BYTES, shutdown_timeout=_STOP_WITHIN_S
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, http.host, http.port, backlog=1024).start()
    except OSError as error:
        raise UserError(f"Cannot use port {http.port} for HTTP: {error.strerror}") from error
    following = asyncio.gather(backend.workers.follow(), backend.articles.follow(), app[ACCESS].sessions.follow())
    with Heartbeat(plan.settings.kafka, name, backend.status):
        while not stop.is_set():
            await asyncio.sleep(0.25)
            if following.done():
                following.result()
    await runner.cleanup()
    await backend.writer.finish(_STOP_WITHIN_S)
