"""Counts the pageviews that got an empty list, and says why."""

import time
from collections.abc import Sequence

from messages.experiments import EXISTING
from messages.problems import Problem
from messages.recommendations import Recommendation
from ranking.empty_lists import why_empty
from ranking.requests import Requests
from ranking.state.catalogue import Catalogue

_REPORTED_FOR_S = 60.0
_EXPLAINED_EVERY_S = 5.0  # it takes a pass over the catalogue


class EmptyLists:
    def __init__(self, catalogue: Catalogue) -> None:
        self.count = 0
        self._catalogue = catalogue
        self._cause, self._explained_s = "", float("-inf")

    @property
    def problem(self) -> Problem | None:
        is_recent = time.monotonic() - self._explained_s < _REPORTED_FOR_S
        return Problem("empty_lists", f"Pageviews got empty lists, as {self._cause}") if is_recent else None

    def note(self, messages: Sequence[Recommendation], requests: Requests) -> None:
        empty = [index for index, message in enumerate(messages) if not message.items and message.strategy != EXISTING]
        self.count += len(empty)
        if empty and time.monotonic() - self._explained_s > _EXPLAINED_EVERY_S:
            self._cause, self._explained_s = why_empty(self._catalogue, requests.records[empty[-1]]), time.monotonic()
