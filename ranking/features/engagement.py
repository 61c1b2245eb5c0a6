"""How long a candidate holds its readers. A reading time counts only once its reader has moved on."""

import numpy as np

from ranking.arrays import Doubles, Floats, grown, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views
from ranking.stored import Stored

_PRIOR_READS = 5
_COUNT, _LOG_SECONDS = range(2)


class Engagement:
    _sums: Stored[Doubles]  # row 0 is of all articles

    features = Features(reading_time=None)

    def __init__(self) -> None:
        self._sums = np.zeros((1, 2))

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        self._sums = grown(self._sums, len(requests.facts))
        _run(self._sums, views, requests, out[0])
        np.exp(out, out=out)


@kernel
def _run(sums: Doubles, views: Views, requests: Requests, out: Floats) -> None:
    for i in range(len(views.article)):
        seconds = views.traits.previous_engaged_s[i]
        if views.counted[i] and seconds:
            for row in (np.int32(0), views.trail[i, 0]):
                sums[row, _COUNT] += 1
                sums[row, _LOG_SECONDS] += np.log1p(seconds)
        index = views.request_index[i]
        if index == NO_REQUEST:
            continue
        usual = sums[0, _LOG_SECONDS] / max(sums[0, _COUNT], 1)
        for position in range(out.shape[1]):
            article = requests.candidates[index, position]
            count, total = sums[article, _COUNT], sums[article, _LOG_SECONDS]
            out[index, position] = 2 * (total - count * usual) / (count + _PRIOR_READS)
