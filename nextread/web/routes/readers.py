"""What is kept of a reader, and its removal."""

import secrets

from aiohttp import web

from messages.events import Forget
from messages.parsing.parser import to_json
from messages.queries import ForgottenQuery, HistoryQuery
from messages.replies import Deleted
from nextread.web.backend import BACKEND
from nextread.web.parameters import HistoryParameters, id_in_path, parameters_of
from nextread.web.replies import Refusal, reply
from nextread.web.writer import Record

routes = web.RouteTableDef()


@routes.get("/v1/users/{user_id:[^/]+}/history")
async def get_history(request: web.Request) -> web.Response:
    """The reader's stored history, latest first."""
    query = HistoryQuery(user_id=id_in_path(request), limit=parameters_of(request, HistoryParameters).limit)
    return reply((await request.app[BACKEND].workers.ask(query)).body)


@routes.delete("/v1/users/{user_id:[^/]+}")
async def delete_reader(request: web.Request) -> web.Response:
    """Delete a reader. 200: the history is gone. 202: Kafka has the request, and it goes when a worker gets there."""
    backend, user_id, request_id = request.app[BACKEND], id_in_path(request), secrets.token_hex(16)
    await backend.writer.write([Record(backend.topics.deletions, to_json(Forget(user_id, request_id)), user_id)])
    backend.in_transit.forget(user_id)
    if deleted := backend.workers.has_owner(user_id):
        try:
            await backend.workers.ask(ForgottenQuery(user_id=user_id, request_id=request_id))
        except Refusal:
            deleted = False
    return reply(Deleted(deleted), 200 if deleted else 202)
