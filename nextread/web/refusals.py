"""Counts the writes that were refused, since a tracker that is broken does not read the replies."""

import time
from collections import Counter

from aiohttp import web
from aiohttp.typedefs import Handler

from messages.parsing.values import Rejected
from messages.problems import Problem
from nextread.web.replies import Refusal
from streams.status.roles import WebStatus

_MOST_REASONS = 50
_LONGEST_REASON = 120
_REPORTED_FOR_S = 600.0
_WRITES = ("POST", "PUT", "PATCH", "DELETE")
_SENDERS_FAULT = (400, 401, 403, 413)


class Refusals:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._latest, self._latest_s = "", float("-inf")

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except (Refusal, Rejected) as error:
            is_senders_fault = isinstance(error, Rejected) or error.status in _SENDERS_FAULT
            if is_senders_fault and request.method in _WRITES and (resource := request.match_info.route.resource):
                self._note(f"{request.method} {resource.canonical}: {error.cause}"[:_LONGEST_REASON])
            raise

    def status(self) -> WebStatus:
        problem = Problem("refused_writes", f"Writes over HTTP have been refused. The latest was {self._latest}")
        is_recent = time.monotonic() - self._latest_s < _REPORTED_FOR_S
        return WebStatus(dict(self._counts), problems=[problem] if is_recent else [])

    def _note(self, reason: str) -> None:
        self._latest, self._latest_s = reason, time.monotonic()
        self._counts[reason if reason in self._counts or len(self._counts) < _MOST_REASONS else "other"] += 1
