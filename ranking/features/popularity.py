"""How much an article is being read, by whom, and how many readers are left to read it."""

from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats
from ranking.features.declaration import Driver, Features
from ranking.requests import Requests, Views
from ranking.state.clock import MINUTE_MS
from ranking.state.decayed import DecayedCounts
from ranking.stored import Stored

_FLOOR = 0.05
_FEATURES = Features()


class _Counts(NamedTuple):
    planes: slice
    half_lives: list[float]


def _declare(*counts: tuple[str, float, Driver | None]) -> _Counts:
    """Each is a name, a half-life and a reason."""
    planes = [_FEATURES.add(name, reason) for name, _, reason in counts]
    return _Counts(slice(planes[0], planes[-1] + 1), [half_life for _, half_life, _ in counts])


# Few reads over a long time mark an article as new.
_READS = _declare(
    ("reads_1/32", 1 / 32, "trending"),
    ("reads_1/8", 1 / 8, "trending"),
    ("reads_1/2", 1 / 2, "trending"),
    ("reads_2", 2, "trending"),
    ("reads_8", 8, "new"),
    ("reads_64", 64, "new"),
    ("reads_ever", 1e9, "new"),
)
# Visits that begin at an article come from search and social media; only later clicks show the site's links.
_ONWARD = _declare(("onward_1/8", 1 / 8, "trending"), ("onward_1", 1, "trending"), ("onward_16", 16, "trending"))
_BY_THE_MINUTE = _declare(("reads_1_minute", MINUTE_MS, "trending"), ("reads_6_minutes", 6 * MINUTE_MS, "trending"))
_UNREAD = _declare(("unread_share_1/4", 1 / 4, None), ("unread_share_2", 2, None))


class Popularity:
    _reads: Stored[DecayedCounts]
    _onward: Stored[DecayedCounts]
    _by_the_minute: Stored[DecayedCounts]
    _had_read: Stored[DecayedCounts]

    features = _FEATURES

    def __init__(self) -> None:
        self._reads = DecayedCounts(_READS.half_lives)
        self._onward = DecayedCounts(_ONWARD.half_lives)
        self._by_the_minute = DecayedCounts(_BY_THE_MINUTE.half_lives)
        self._had_read = DecayedCounts(_UNREAD.half_lives)

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        reads, onward, by_the_minute, unread = (out[of.planes] for of in (_READS, _ONWARD, _BY_THE_MINUTE, _UNREAD))
        article = views.article.reshape(-1, 1)
        self._reads.run(views, requests, views.news_time, views.counted, article, reads)
        self._onward.run(views, requests, views.news_time, views.counted & views.in_session, article, onward)
        self._by_the_minute.run(views, requests, views.now_ms.astype(np.float64), views.counted, article, by_the_minute)
        everyone = self._had_read.run(views, requests, views.news_time, views.counted, views.trail, unread)
        unread *= -1 / (everyone + 1)
        unread += 1
        out += _FLOOR
