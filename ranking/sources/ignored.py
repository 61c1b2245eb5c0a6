"""What the reader keeps ignoring, which no other source offers, for a list that would be short without it."""

from ranking.arrays import Floats, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, begin_last_resorts, offer
from ranking.sources.protocol import SourceInputs


class Ignored:
    features = Features()

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        _offer(inputs.requests, inputs.quotas.at_least)


@kernel
def _offer(requests: Requests, wanted: int) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        if request.count < wanted and request.ignored < request.ignored_end:
            begin_last_resorts(requests, index)
            for k in range(request.ignored, request.ignored_end):
                offer(requests, index, requests.named[k])
