"""The line between the HTTP API and a worker: frames of MessagePack over TCP, after the worker's token.

It is encrypted unless it stays on loopback.

Each side lets queries gather while a frame is under way, so many concurrent ones cost one pass and one model call.
"""

import asyncio
import hmac
import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import astuple

from messages.errors import UserError
from messages.queries import Answer, Endpoint, Query
from messages.urls import is_loopback
from streams.worker.encryption import caller_context, worker_context

log = logging.getLogger(__name__)

MOST_QUERIES = 256
_GREETING_WITHIN_S = 5.0

_encode = msgspec.msgpack.Encoder().encode
_decode_queries = msgspec.msgpack.Decoder(list[Query]).decode
_decode_answers = msgspec.msgpack.Decoder(list[Answer | None]).decode


async def _read_frame(reader: asyncio.StreamReader) -> bytes:
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


def _frame(value: object) -> bytes:
    encoded = _encode(value)
    return len(encoded).to_bytes(4) + encoded


async def serve_queries(
    host: str, answer: Callable[[Sequence[Query]], Awaitable[list[Answer | None]]]
) -> tuple[asyncio.Server, Endpoint]:
    token = secrets.token_hex(16)
    context = None if is_loopback(host) else worker_context(token)

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            greeting = await asyncio.wait_for(reader.readexactly(len(token)), _GREETING_WITHIN_S)
            while hmac.compare_digest(greeting, token.encode()):
                writer.write(_frame(await answer(_decode_queries(await _read_frame(reader)))))
                await writer.drain()
        except OSError, EOFError:
            pass
        except Exception:
            log.exception("Could not answer the HTTP API")
        finally:
            writer.close()

    try:
        server = await asyncio.start_server(converse, host, 0, ssl=context)
    except OSError as error:
        raise UserError(f"A worker cannot listen on {host}: set worker_host to an address of this machine") from error
    address, port, *_ = server.sockets[0].getsockname()
    return server, Endpoint(address, port, token, is_encrypted=bool(context))


class WorkerLine:
    """Connects at the first query, and again after a failure."""

    def __init__(self, endpoint: Endpoint, most_queries: int) -> None:
        self._most_queries = most_queries
        self._endpoint = endpoint
        self._waiting: list[tuple[Query, asyncio.Future[Answer | None]]] = []
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._sender: asyncio.Task[None] | None = None

    def ask(self, query: Query) -> asyncio.Future[Answer | None]:
        """The result is None if the worker is gone, or cannot answer this now."""
        future: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((query, future))
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return future

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def _send_all(self) -> None:
        while waiting := [entry for entry in self._waiting if not entry[1].done()]:
            batch, self._waiting = waiting[: self._most_queries], waiting[self._most_queries :]
            answers = await self._exchange([query for query, _ in batch])
            for (_, future), answer in zip(batch, answers, strict=True):
                with suppress(asyncio.InvalidStateError):  # its request has timed out
                    future.set_result(answer)

    async def _exchange(self, queries: list[Query]) -> list[Answer | None]:
        try:
            if not self._streams:
                host, port, token, is_encrypted = astuple(self._endpoint)
                context = caller_context(token) if is_encrypted else None
                self._streams = await asyncio.open_connection(host, port, ssl=context)
                self._streams[1].write(token.encode())
            reader, writer = self._streams
            writer.write(_frame(queries))
            return _decode_answers(await _read_frame(reader))
        except OSError, EOFError:
            self.close()
            return [None] * len(queries)
