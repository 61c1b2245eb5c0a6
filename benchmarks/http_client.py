"""An HTTP client that does so little that the server is the limit."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from urllib.parse import quote, urlsplit

from messages.errors import UserError


class Connection:
    def __init__(self, host: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._host = host
        self._reader = reader
        self._writer = writer

    async def request(
        self, method: str, path: str, body: bytes = b"", may_be_gone: bool = False, headers: str = ""
    ) -> bytes:
        head = f"{method} {path} HTTP/1.1\r\nHost: {self._host}\r\nContent-Type: application/json\r\n{headers}"
        self._writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        answered = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        if length := answered.partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]:
            answer = await self._reader.readexactly(int(length))
        else:
            answer = await self._chunks()
        if not answered.startswith((b"http/1.1 2", b"http/1.1 404") if may_be_gone else b"http/1.1 2"):
            raise UserError(f"{method} {path} gave {answered[9:12].decode()}: {answer[:300]!r}")
        return answer

    async def _chunks(self) -> bytes:
        body = b""
        while size := int(await self._reader.readline(), 16):
            body += (await self._reader.readexactly(size + 2))[:-2]
        await self._reader.readline()
        return body


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    parts = urlsplit(url)
    if parts.scheme != "http" or not parts.hostname:
        raise UserError(f"{url!r} is not an http:// URL")
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port or 80)
    with closing(writer):
        yield Connection(parts.netloc, reader, writer)


async def exchanges_a_second(
    url: str, exchange: Callable[[Connection], Awaitable[object]], connections: int, duration_s: float
) -> float:
    """Closed loop: each connection starts its next exchange when the last has ended."""

    async def repeat(connection: Connection) -> int:
        done = 0
        while time.perf_counter() - began_s < duration_s:
            await exchange(connection)
            done += 1
        return done

    async with AsyncExitStack() as stack:
        opened = [await stack.enter_async_context(connect(url)) for _ in range(connections)]
        began_s = time.perf_counter()
        return sum(await asyncio.gather(*map(repeat, opened))) / (time.perf_counter() - began_s)


def segment(text: str) -> str:
    return quote(text, safe="")
