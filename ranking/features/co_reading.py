"""How often a candidate's readers had read what this reader has, beside what its popularity alone predicts."""

import numpy as np

from ranking.arrays import Floats, Rows
from ranking.features.declaration import Features
from ranking.requests import Requests, Views, last_reads
from ranking.state.lifts import Lifts
from ranking.state.trails import TRAIL_LENGTH
from ranking.stored import Stored

_READ_MARKS, _CURRENT_MARKS = 1024, 512  # articles share them by their keys
_ENDS = np.array([1, 5, 1 + TRAIL_LENGTH], np.int32)


class CoReading:
    _lifts: Stored[Lifts]

    features = Features(lift_current="read_next", lift_recent="taste", lift_history="taste")

    def __init__(self) -> None:
        self._lifts = Lifts(1 + _READ_MARKS + _CURRENT_MARKS, half_life=16.0, prior=0.5)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        counted = _marks(views.trail, requests)
        counted[:, 0] *= views.in_session
        asked = _marks(last_reads(requests, TRAIL_LENGTH, min_depth=0.0)[:, ::-1], requests)
        self._lifts.run(views, requests, counted, asked, _ENDS, out)


def _marks(latest_first: Rows, requests: Requests) -> Rows:
    keys = requests.facts["key"][latest_first]
    current = (1 + _READ_MARKS + keys[:, :1] % _CURRENT_MARKS) * (latest_first[:, :1] != 0)
    return np.concatenate([current, (1 + keys % _READ_MARKS) * (latest_first != 0)], axis=1).astype(np.int32)
