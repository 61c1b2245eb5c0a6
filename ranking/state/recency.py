"""Whether people are reading an article, by real time, at the moment of a list."""

from typing import Any

from ranking.arrays import Bools, Longs, Records, Rows, kernel
from ranking.state.clock import DAY_MS

_BEING_READ_FOR_MS = DAY_MS
_OLD_AFTER_MS = 30 * DAY_MS


@kernel
def note_reads(facts: Records, articles: Rows, counted: Bools, times_ms: Longs, first_number: int) -> None:
    """Where a revival begins is kept, so that the earlier lists of its batch do not see it."""
    for i in range(len(articles)):
        article = facts[articles[i]]
        if counted[i] and times_ms[i] > article.read_ms:
            if times_ms[i] - article.read_ms > _BEING_READ_FOR_MS:
                article.revived, article.read_before_ms = first_number + i, article.read_ms
            article.read_ms = times_ms[i]


@kernel
def is_being_read(article: Any, request: Any) -> bool:
    read_ms = article.read_ms if article.revived <= request.number else article.read_before_ms
    return bool(read_ms and request.now_ms - read_ms <= _BEING_READ_FOR_MS)


@kernel
def is_dormant(article: Any, request: Any) -> bool:
    return bool(0 != article.born_ms < request.now_ms - _OLD_AFTER_MS and not is_being_read(article, request))
