"""What a reader was shown again and again sinks below all that they were shown less."""

from collections.abc import Sequence

import numpy as np

from ranking.arrays import Longs, Records, Rows, kernel
from ranking.requests import Requests
from ranking.rules.draft import Draft
from ranking.state.histories import SHOWN, SHOWN_REMEMBERED_MS, Reader

_BELOW_THE_REST = 100


def with_ignored(requests: Requests, readers: Sequence[Reader], rotate_after: int) -> Requests:
    """Names an article once for every `rotate_after` showings, so that even a few articles keep taking turns."""
    shown = np.frombuffer(b"".join([reader.shown for reader in readers]), SHOWN)
    if not (rotate_after and len(shown)):
        return requests
    ends = np.cumsum([len(reader.shown) // SHOWN.itemsize for reader in readers])
    requests = requests._replace(named=np.zeros(len(shown) // rotate_after, np.int32))
    _find_ignored(requests, shown, ends, rotate_after, np.zeros(len(requests.facts), np.int16))
    return requests


@kernel
def _find_ignored(requests: Requests, shown: Records, ends: Longs, rotate_after: int, tally: Rows) -> None:
    start = found = 0
    for index in range(len(ends)):
        request = requests.records[index]
        request.ignored = found
        for k in range(start, ends[index]):
            article = shown[k].article
            if shown[k].ms > max(request.now_ms - SHOWN_REMEMBERED_MS, requests.facts[article].updated_ms):
                tally[article] += 1
                if tally[article] % rotate_after == 0:
                    requests.named[found], found = article, found + 1
        for k in range(start, ends[index]):
            tally[shown[k].article] = 0
        request.ignored_end, start = found, ends[index]


@kernel
def sink_ignored(draft: Draft, requests: Requests) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        for k in range(request.ignored, request.ignored_end):
            for position in range(request.count):
                draft.scores[index, position] -= _BELOW_THE_REST * (
                    requests.candidates[index, position] == requests.named[k]
                )
