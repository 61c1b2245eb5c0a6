"""What is kept of a reader, its removal, and the merging of two ids."""

import asyncio
import secrets
from contextlib import suppress

import msgspec
from aiohttp import web

from messages.events import Forget, shard_of
from messages.parsing.envelopes import decode_object
from messages.parsing.parser import to_json
from messages.queries import AppliedQuery, ExportQuery, HistoryQuery
from messages.replies import Deleted, History, Merged, RecentReaders
from nextread.web.access import needs
from nextread.web.backend import BACKEND, Backend
from nextread.web.bodies import read_body
from nextread.web.keys import Level
from nextread.web.parameters import HistoryParameters, id_in_path, parameters_of
from nextread.web.recent_readers import recent_readers
from nextread.web.replies import Refusal, reply, unavailable
from nextread.web.writer import Record
from streams.kafka.clients import KafkaUnavailable

routes = web.RouteTableDef()


@routes.get("/v1/users")
@needs(Level.EDITOR)
async def get_recent_readers(request: web.Request) -> web.Response:
    """Up to 200 of the latest readers, latest first."""
    try:
        return reply(RecentReaders(await asyncio.to_thread(recent_readers, request.app[BACKEND].kafka)))
    except KafkaUnavailable as error:
        raise unavailable(str(error)) from error


@routes.get("/v1/users/{user_id:[^/]+}/history")
@needs(Level.EDITOR)
async def get_history(request: web.Request) -> web.Response:
    """The reader's stored history, latest first."""
    query = HistoryQuery(user_id=id_in_path(request), limit=parameters_of(request, HistoryParameters).limit)
    return reply((await request.app[BACKEND].workers.ask(query)).body)


@routes.get("/v1/users/{user_id:[^/]+}/export")
async def export_reader(request: web.Request) -> web.Response:
    """All that the workers keep of a reader, under any of their ids. `nextread reader` adds the raw messages."""
    return reply((await request.app[BACKEND].workers.ask(ExportQuery(user_id=id_in_path(request)))).body)


@routes.delete("/v1/users/{user_id:[^/]+}")
async def delete_reader(request: web.Request) -> web.Response:
    """Delete a reader, with all their ids. 200: the history is gone. 202: it goes when a worker gets there."""
    backend, user_id, request_id = request.app[BACKEND], id_in_path(request), secrets.token_hex(16)
    await backend.writer.write([Record(backend.topics.deletions, to_json(Forget(user_id, request_id)), user_id)])
    backend.in_transit.forget(user_id)
    deleted = await _is_applied(backend, user_id, request_id)
    return reply(Deleted(deleted), 200 if deleted else 202)


@routes.post("/v1/users/{user_id:[^/]+}/merge")
@needs(Level.WRITE)
async def merge_readers(request: web.Request) -> web.Response:
    """Make another id a name of this reader, as at login. 200: the histories are one. 202: they will be."""
    backend, user_id, request_id = request.app[BACKEND], id_in_path(request), secrets.token_hex(16)
    fields = decode_object(await read_body(request))
    merge = backend.parser.merge_from(fields | {"user_id": user_id, "request_id": request_id})
    if await _main_id(backend, merge.from_id) not in (merge.from_id, await _main_id(backend, user_id)):
        raise Refusal(409, "from is already merged into another reader")
    await backend.writer.write([Record(backend.topics.merges, to_json(merge), user_id)])
    merged = await _is_applied(backend, merge.from_id, request_id)
    return reply(Merged(merged), 200 if merged else 202)


async def _main_id(backend: Backend, user_id: str) -> str | None:
    """The id itself if no worker can tell. The intake has the last word anyway."""
    if backend.workers.has_owner(user_id):
        with suppress(Refusal):
            answer = await backend.workers.ask(HistoryQuery(user_id=user_id, limit=1))
            return msgspec.json.decode(answer.body, type=History).user_id
    return user_id


async def _is_applied(backend: Backend, user_id: str, request_id: str) -> bool:
    """In this reader's shard, and in those of all the ids that the request has turned out to concern."""
    workers = backend.workers
    if not workers.has_owner(user_id):
        return False
    try:
        answer = await workers.ask(AppliedQuery(user_id=user_id, request_id=request_id))
        shards = {key % workers.shard_count for key in msgspec.json.decode(answer.body)}
        for shard in shards - {shard_of(user_id, workers.shard_count)}:
            await workers.ask(AppliedQuery(shard=shard, request_id=request_id))
    except Refusal:
        return False
    return True
