"""Where a candidate would stand on a page in order of age, which readers work their way along."""

import numpy as np

from ranking.arrays import Floats, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, Views
from ranking.state.clock import MINUTE_MS

_FEATURES = Features()
_UNREAD_BETWEEN = _FEATURES.add("unread_between")  # candidates between it and the current article
_NEWER_READS = _FEATURES.add("newer_reads")
_MINUTES_FROM_A_READ = _FEATURES.add("minutes_from_a_read")
_LOOK_BACK = 64
_LATEST = 8


class PageOrder:
    features = _FEATURES

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        out.fill(0.5)
        _describe(requests, np.empty(out.shape[2], np.float32), out)


@kernel
def _place(requests: Requests, article: int, current: int) -> np.float32:
    """The minutes by which it is newer."""
    return np.float32((requests.facts[article].born_ms - requests.facts[current].born_ms) / MINUTE_MS)


@kernel
def _describe(requests: Requests, places: Floats, out: Floats) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        length, count = min(request.end - request.start, _LOOK_BACK), request.count
        if length == 0:
            continue
        current = requests.reads[request.end - 1].article
        between, newer = out[_UNREAD_BETWEEN, index], out[_NEWER_READS, index]
        nearest = out[_MINUTES_FROM_A_READ, index]
        for position in range(len(places)):
            places[position] = _place(requests, requests.candidates[index, position], current) * (position < count)
            nearest[position] = abs(places[position]) + 1
        for rival in range(count):
            place = places[rival]
            for position in range(len(places)):
                between[position] += np.float32(place * (places[position] - place) > 0)
        for back in range(length):
            place = _place(requests, requests.reads[request.end - 1 - back].article, current)
            for position in range(len(places)):
                newer[position] += np.float32(place > places[position])
            for position in range(len(places) if back < _LATEST else 0):
                nearest[position] = min(nearest[position], abs(places[position] - place) + np.float32(1))
