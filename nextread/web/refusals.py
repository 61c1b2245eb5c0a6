"""Counts the writes that were refused, since a tracker that is broken does not read the replies."""

import time
from collections import Counter

from aiohttp import web
from aiohttp.typedefs import Handler

from messages.dead_letters import excerpt
from messages.parsing.values import Rejected
from messages.problems import Problem
from nextread.web.access import is_public
from nextread.web.replies import Refusal
from streams.status.roles import RefusedWrite, WebStatus

_MOST_REASONS = 50
_LONGEST_REASON = 120
_REPORTED_FOR_MS = 600_000
_LATEST_SHOWN = 5
_WRITES = ("POST", "PUT", "PATCH", "DELETE")
_SENDERS_FAULT = (400, 401, 403, 413, 429)
_LOGIN = "/v1/session"


class _Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._latest: tuple[RefusedWrite, ...] = ()  # replaced whole, as the heartbeat's thread reads it

    def note(self, reason: str, message: bytes | None) -> None:
        refused = RefusedWrite(time.time_ns() // 1_000_000, reason, excerpt(message))
        self._latest = (refused, *(other for other in self._latest if other.reason != reason))[:_LATEST_SHOWN]
        self.counts[reason if reason in self.counts or len(self.counts) < _MOST_REASONS else "other"] += 1

    def recent(self) -> list[RefusedWrite]:
        return [refused for refused in self._latest if refused.at_ms > time.time() * 1000 - _REPORTED_FOR_MS]


class Refusals:
    """Those of the public endpoints raise no problem: every copy of a page and every scraper causes some."""

    def __init__(self) -> None:
        self._keyed, self._public = _Tally(), _Tally()

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except (Refusal, Rejected) as error:
            is_senders_fault = isinstance(error, Rejected) or error.status in _SENDERS_FAULT
            is_write = request.method in _WRITES and request.path != _LOGIN
            if is_senders_fault and is_write and (resource := request.match_info.route.resource):
                reason = f"{request.method} {resource.canonical}: {error.cause}"[:_LONGEST_REASON]
                tally = self._public if is_public(request) else self._keyed
                tally.note(reason, error.message if isinstance(error, Refusal) else None)
            raise

    def status(self, pages: dict[str, int]) -> WebStatus:
        """`pages` are those that the widget has reported."""
        keyed = self._keyed.recent()
        causes = [f"Writes over HTTP have been refused. The latest was {refused.reason}" for refused in keyed[:1]]
        return WebStatus(
            dict(self._keyed.counts),
            keyed + self._public.recent(),
            pages | dict(self._public.counts),
            problems=[Problem("refused_writes", cause) for cause in causes],
        )
