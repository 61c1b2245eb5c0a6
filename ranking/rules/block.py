"""A blocked article is no candidate, whichever source offers it, and even if it is pinned."""

from typing import Any

from ranking.arrays import Records, kernel
from ranking.rules.rulebook import matching


@kernel
def is_blocked(blocks: Records, request: Any, article: int, category: int) -> bool:
    return matching(blocks, request, article, category)[0] > 0
