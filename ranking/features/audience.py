"""How well a candidate does with readers of this kind, beside how well it does with everyone."""

import numpy as np

from ranking.arrays import Floats, Rows
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.state.lifts import Lifts
from ranking.state.traits import DEVICE, REFERRER, REGION, SUBSCRIBER, TRAITS
from ranking.stored import Stored

_OFFSETS = np.cumsum([0, *TRAITS.values()], dtype=np.int32)
_POOLED = {  # by feature, the trait after its last
    "audience_device": DEVICE + 1,
    "audience_referrer": REFERRER + 1,
    "audience_region": REGION + 1,
    "audience_subscriber": SUBSCRIBER + 1,
    "audience_habits": len(TRAITS),
}
_ENDS = np.array([*_POOLED.values()], np.int32)


class Audience:
    _lifts: Stored[Lifts]

    features = Features(dict.fromkeys(_POOLED))

    def __init__(self) -> None:
        self._lifts = Lifts(int(_OFFSETS[-1]), half_life=2.0, prior=3.0)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        asked = views.traits.now[views.request_index != NO_REQUEST]
        self._lifts.run(views, requests, _marks(views.traits.when_choosing), _marks(asked), _ENDS, out)


def _marks(traits: Rows) -> Rows:
    marks: Rows = (traits + _OFFSETS[:-1]) * (traits != 0)
    return marks
