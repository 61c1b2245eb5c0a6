"""A few lists to look at, each beside what its reader read before and after. Chance picks them, not success."""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from messages.events import Article, stable_key
from messages.recommendations import Recommendation
from ranking.state.clock import SESSION_GAP_MS

_SAMPLES = 3
_READERS_FOLLOWED = 300  # most read only one article
_LISTS_KEPT = 4


class Sample(NamedTuple):
    read: list[str]  # ids; the last is the article that the list was for
    listed: list[str]
    read_next: str


class Samples:
    """It follows the readers whose ids have the lowest hashes."""

    def __init__(self) -> None:
        self._lists: dict[int, deque[Recommendation]] = {}
        self._below = 2**63

    def add(self, messages: Iterable[Recommendation]) -> None:
        for message in messages:
            if (key := stable_key(message.user_id or "")) < self._below:
                self._lists.setdefault(key, deque(maxlen=_LISTS_KEPT)).append(message)
                if len(self._lists) > _READERS_FOLLOWED:
                    self._below = max(self._lists)
                    del self._lists[self._below]

    def chosen(self) -> list[Sample]:
        """Readers with more history first."""
        samples = filter(None, (_latest_sample(list(self._lists[key])) for key in sorted(self._lists)))
        return sorted(samples, key=lambda sample: -len(sample.read))[:_SAMPLES]


def _latest_sample(messages: list[Recommendation]) -> Sample | None:
    read = [message.article_id or "" for message in messages]
    for count, (shown, after) in reversed(list(enumerate(pairwise(messages), 1))):
        if (
            shown.items
            and read[count] not in read[:count]
            and after.timestamp_ms - shown.timestamp_ms <= SESSION_GAP_MS
        ):
            return Sample(read[:count], [item.article_id for item in shown.items], read[count])
    return None


def titles_for(samples: list[Sample], articles: Iterable[Article]) -> dict[str, str]:
    """An article without a title goes by its id."""
    titles = {name: name for sample in samples for name in (*sample.read, *sample.listed, sample.read_next)}
    return titles | {a.article_id: a.title for a in articles if a.title and a.article_id in titles}
