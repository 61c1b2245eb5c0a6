"""How much of a reader's history is in the candidate's category, beside everyone's."""

import numpy as np

from ranking.arrays import Doubles, Floats, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.stored import Stored

_FEATURES = Features()
_CATEGORY_LIFT = _FEATURES.add("category_lift", "taste")
_CATEGORY_DEPTH = _FEATURES.add("category_depth", "taste")
_CATEGORY_RECENT = _FEATURES.add("category_recent", "taste")
_CATEGORY_CROWD = _FEATURES.add("category_crowd", "taste")
_SAME_CATEGORY = _FEATURES.add("same_category", "taste")
_CATEGORY_FOLLOWS = _FEATURES.add("category_follows", "taste")
_CATEGORIES = 256  # further ones share these
_LOOK_BACK = 512
_RECENT_DECAY = 0.75
_LONG, _DEEP, _RECENT = range(3)


class Taste:
    _crowd: Stored[Doubles]  # the last entry is their sum
    _follows: Stored[Doubles]

    features = _FEATURES

    def __init__(self) -> None:
        self._crowd = np.zeros(_CATEGORIES + 1)
        self._follows = np.zeros((_CATEGORIES, _CATEGORIES + 1))

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        _run(self._crowd, self._follows, views, requests, np.empty((3, _CATEGORIES)), out)


@kernel
def _count(counts: Doubles, category: int) -> None:
    counts[category] += 1
    counts[_CATEGORIES] += 1
    if counts[_CATEGORIES] > 50_000:
        for k in range(_CATEGORIES + 1):
            counts[k] /= 2


@kernel
def _run(crowd: Doubles, follows: Doubles, views: Views, requests: Requests, own: Doubles, out: Floats) -> None:
    facts, reads, mask = requests.facts, requests.reads, _CATEGORIES - 1
    for i in range(len(views.article)):
        if views.counted[i]:
            category = facts[views.article[i]].category & mask
            _count(crowd, category)
            if views.in_session[i]:
                _count(follows[facts[views.trail[i, 0]].category & mask], category)
        index = views.request_index[i]
        if index == NO_REQUEST:
            continue
        request = requests.records[index]
        for kind in range(3):
            for category in range(_CATEGORIES):
                own[kind, category] = 0
        length = min(request.end - request.start, _LOOK_BACK)
        current = facts[reads[request.end - 1].article].category & mask if length else 0
        recency = 1 - _RECENT_DECAY
        for back in range(length):
            read = reads[request.end - 1 - back]
            category = facts[read.article].category & mask
            own[_LONG, category] += 1
            # The depth of the latest read is not known until the reader leaves it.
            own[_DEEP, category] += read.depth if back and read.depth >= 0 else 0.65
            if back < 16:
                own[_RECENT, category] += recency
                recency *= _RECENT_DECAY
        for position in range(out.shape[2]):
            category = facts[requests.candidates[index, position]].category & mask
            usual = (crowd[category] + 1) / (crowd[_CATEGORIES] + 10)
            out[_CATEGORY_LIFT, index, position] = (own[_LONG, category] / usual + 10) / (length + 10)
            out[_CATEGORY_DEPTH, index, position] = (own[_DEEP, category] + 2) / (own[_LONG, category] * 0.65 + 2)
            out[_CATEGORY_RECENT, index, position] = own[_RECENT, category] + 0.02
            out[_CATEGORY_CROWD, index, position] = usual
            out[_SAME_CATEGORY, index, position] = 3 if category == current else 1
            out[_CATEGORY_FOLLOWS, index, position] = (follows[current, category] / usual + 20) / (
                follows[current, _CATEGORIES] + 20
            )
