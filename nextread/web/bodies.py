"""The body of a write: one message or a list of them, taken whole or not at all."""

from collections.abc import Callable

import msgspec
from aiohttp import web

from messages.parsing.parser import TooLarge
from messages.parsing.values import Rejected
from nextread.web.replies import Refusal

MAX_BODY_BYTES = 16 * 2**20
MAX_BATCH = 5000

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


async def read_body(request: web.Request) -> bytes:
    try:
        if (request.content_length or 0) <= request.client_max_size:
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except web.RequestPayloadError, ConnectionError:
        raise Refusal(400, "the body is cut short or wrongly encoded") from None
    raise Refusal(413, f"the body is larger than the limit of {request.client_max_size} bytes")


async def messages_in[Message](request: web.Request, parse: Callable[[bytes], Message]) -> list[Message]:
    body = (await read_body(request)).lstrip()
    if not body.startswith(b"["):
        return [_parsed(parse, body, "")]
    try:
        items = _split(body)
    except msgspec.DecodeError, RecursionError:
        raise Refusal(400, "the body is not valid JSON", message=body) from None
    if len(items) > MAX_BATCH:
        raise Refusal(413, f"the list has {len(items)} items, and the limit is {MAX_BATCH}", cause="too many items")
    return [_parsed(parse, bytes(item), f"item {index}: ") for index, item in enumerate(items)]


def _parsed[Message](parse: Callable[[bytes], Message], raw: bytes, place: str) -> Message:
    try:
        return parse(raw)
    except Rejected as reason:
        status = 413 if isinstance(reason, TooLarge) else 400
        raise Refusal(status, f"{place}{reason}", cause=reason.cause, message=raw) from None
