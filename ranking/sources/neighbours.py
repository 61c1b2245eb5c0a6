"""Articles that the text models put near the one being read."""

from ranking.arrays import Floats, Rows, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, begin_offers, offer
from ranking.sources.protocol import SourceInputs


class TextNeighbours:
    features = Features()

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        if inputs.neighbours:
            _offer(inputs.requests, inputs.neighbours.of(inputs.places), inputs.quotas.neighbours)


@kernel
def _offer(requests: Requests, neighbours: Rows, quota: int) -> None:
    for index in range(len(neighbours)):
        begin_offers(requests, index)
        request = requests.records[index]
        wanted = request.count + quota
        for k in range(neighbours.shape[1]):
            if request.count < wanted:
                offer(requests, index, neighbours[index, k])
