"""The articles that editors have pinned or boosted, which no other source might offer."""

from ranking.arrays import Floats, Records, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, begin_promotions, offer
from ranking.rules.rulebook import in_force
from ranking.sources.protocol import SourceInputs


class Promoted:
    features = Features()

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        _offer(inputs.requests, inputs.rulebook.of("pin"), inputs.quotas.promoted)
        _offer(inputs.requests, inputs.rulebook.of("boost"), inputs.quotas.promoted)


@kernel
def _offer(requests: Requests, rules: Records, quota: int) -> None:
    for index in range(len(requests.records) if len(rules) else 0):
        begin_promotions(requests, index)
        request = requests.records[index]
        wanted = request.count + quota
        for k in range(len(rules) - 1, -1, -1):
            if request.count < wanted and rules[k].lift >= 0 and in_force(rules[k], requests, index):
                offer(requests, index, rules[k].article)
