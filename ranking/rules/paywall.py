"""No more than a share of a list is behind the paywall, even if it is then short. Pins count, but always get in."""

from ranking.arrays import Rows, kernel
from ranking.requests import Requests


@kernel
def exceeds_share(requests: Requests, index: int, length: int, article: int, listed: Rows, count: int) -> bool:
    if not requests.facts[article].paywalled:
        return False
    paywalled = 1
    for k in range(count):
        paywalled += requests.facts[listed[k]].paywalled
    return bool(paywalled > requests.records[index].paywalled_share * length + 1e-4)
