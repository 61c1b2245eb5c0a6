"""A blocked article is no candidate, whichever source offers it, and even if it is pinned."""

from typing import Any

from ranking.arrays import kernel
from ranking.rules.rulebook import matching


@kernel
def is_blocked(requests: Any, index: int, article: int) -> bool:
    return matching(requests.blocks, requests, index, article, True)[0] > 0
