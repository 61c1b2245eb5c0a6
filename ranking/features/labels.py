"""How much a reader has read of the candidate's tags and authors, beside everyone."""

import numpy as np

from ranking.arrays import Doubles, Floats, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.catalogue import LABEL_CODES
from ranking.stored import Stored

_FEATURES = Features()
_TAG_LIFT = _FEATURES.add("tag_lift", "taste")
_AUTHOR_LIFT = _FEATURES.add("author_lift", "taste")
_TAGS, _AUTHORS = range(2)
_LOOK_BACK = 64
_RECENT_DECAY = 0.6
_HALVED_AT = 50_000


class Labels:
    _crowd: Stored[Doubles]  # [tags and authors, codes]; code 0 counts the reads that had any

    features = _FEATURES

    def __init__(self) -> None:
        self._crowd = np.zeros((2, LABEL_CODES))
        self._own = np.zeros(LABEL_CODES)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        out.fill(1)
        _run(self._crowd[_TAGS], requests.facts["tags"], views, requests, self._own, out[_TAG_LIFT])
        _run(self._crowd[_AUTHORS], requests.facts["authors"], views, requests, self._own, out[_AUTHOR_LIFT])


@kernel
def _count(crowd: Doubles, codes: np.ndarray) -> None:
    crowd[0] += 1
    for code in codes:
        crowd[code] += code != 0
    for code in range(LABEL_CODES if crowd[0] > _HALVED_AT else 0):
        crowd[code] /= 2


@kernel
def _run(crowd: Doubles, codes: np.ndarray, views: Views, requests: Requests, own: Doubles, out: Floats) -> None:
    for i in range(len(views.article)):
        if views.counted[i] and codes[views.article[i], 0]:
            _count(crowd, codes[views.article[i]])
        index = views.request_index[i]
        if index == NO_REQUEST or not crowd[0]:
            continue
        request, total, recency = requests.records[index], 0.0, 3.0
        first = max(request.start, request.end - _LOOK_BACK)
        for k in range(request.end - 1, first - 1, -1):
            for code in codes[requests.reads[k].article]:
                own[code] += 1 + recency
            total, recency = total + 1 + recency, recency * _RECENT_DECAY
        for position in range(request.count):
            lifts, count = 0.0, 0
            for code in codes[requests.candidates[index, position]]:
                if code:
                    lifts, count = lifts + (own[code] + 1) / (total * crowd[code] / crowd[0] + 1), count + 1
            out[index, position] = (lifts / count) ** 2 if count else 1
        for k in range(first, request.end):
            for code in codes[requests.reads[k].article]:
                own[code] = 0
