"""Every reply is JSON, and every failure is `{"error": "one line"}`."""

from collections.abc import Mapping

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from messages.parsing.values import Rejected
from messages.replies import Failure


class Refusal(Exception):
    """As with `Rejected`, `cause` is the reason without the values of one request. `message` is what was at fault."""

    def __init__(
        self,
        status: int,
        reason: str,
        headers: Mapping[str, str] | None = None,
        cause: str = "",
        message: bytes | None = None,
    ) -> None:
        super().__init__(reason)
        self.cause = cause or reason
        self.status = status
        self.headers = headers
        self.message = message


def unavailable(reason: str) -> Refusal:
    return Refusal(503, reason, {"Retry-After": "1"})


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    """Bytes are taken to be JSON already."""
    body = value if isinstance(value, bytes) else msgspec.json.encode(value)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


@web.middleware
async def failures_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return reply(Failure(str(refusal)), refusal.status, refusal.headers)
    except Rejected as reason:
        return reply(Failure(str(reason)), 400)
    except web.HTTPClientError as error:
        allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return reply(Failure(error.text or ""), error.status, allow)
