"""Counts the writes that were refused, since a tracker that is broken does not read the replies."""

import time
from collections import Counter

from aiohttp import web
from aiohttp.typedefs import Handler

from messages.dead_letters import excerpt
from messages.parsing.values import Rejected
from messages.problems import Problem
from nextread.web.replies import Refusal
from streams.status.roles import RefusedWrite, WebStatus

_MOST_REASONS = 50
_LONGEST_REASON = 120
_REPORTED_FOR_MS = 600_000
_LATEST_SHOWN = 5
_WRITES = ("POST", "PUT", "PATCH", "DELETE")
_SENDERS_FAULT = (400, 401, 403, 413, 429)


class Refusals:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._latest: tuple[RefusedWrite, ...] = ()  # replaced whole, as the heartbeat's thread reads it

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except (Refusal, Rejected) as error:
            is_senders_fault = isinstance(error, Rejected) or error.status in _SENDERS_FAULT
            if is_senders_fault and request.method in _WRITES and (resource := request.match_info.route.resource):
                message = error.message if isinstance(error, Refusal) else None
                self._note(f"{request.method} {resource.canonical}: {error.cause}"[:_LONGEST_REASON], message)
            raise

    def status(self) -> WebStatus:
        since_ms = time.time_ns() // 1_000_000 - _REPORTED_FOR_MS
        recent = [refused for refused in self._latest if refused.at_ms > since_ms]
        causes = [f"Writes over HTTP have been refused. The latest was {refused.reason}" for refused in recent[:1]]
        return WebStatus(dict(self._counts), recent, problems=[Problem("refused_writes", cause) for cause in causes])

    def _note(self, reason: str, message: bytes | None) -> None:
        refused = RefusedWrite(time.time_ns() // 1_000_000, reason, excerpt(message))
        self._latest = (refused, *(other for other in self._latest if other.reason != reason))[:_LATEST_SHOWN]
        self._counts[reason if reason in self._counts or len(self._counts) < _MOST_REASONS else "other"] += 1
