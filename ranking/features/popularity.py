"""How much an article is being read, by whom, and how many readers are left to read it."""

import numpy as np

from ranking.arrays import Floats
from ranking.requests import Requests, Views
from ranking.state.clock import MINUTE_MS
from ranking.state.decayed import DecayedCounts

_FLOOR = 0.05


class Popularity:
    features: tuple[str, ...] = (
        *("reads_1/32", "reads_1/8", "reads_1/2", "reads_2", "reads_8", "reads_64", "reads_ever"),
        # Visits that begin at an article come from search and social media; only later clicks show the site's links.
        *("onward_1/8", "onward_1", "onward_16"),
        *("reads_1_minute", "reads_6_minutes"),
        *("unread_share_1/4", "unread_share_2"),
    )

    def __init__(self) -> None:
        self._reads = DecayedCounts([1 / 32, 1 / 8, 1 / 2, 2, 8, 64, 1e9])
        self._onward = DecayedCounts([1 / 8, 1, 16])
        self._by_the_minute = DecayedCounts([MINUTE_MS, 6 * MINUTE_MS])
        self._had_read = DecayedCounts([1 / 4, 2])

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        reads, onward, by_the_minute, unread = out[:7], out[7:10], out[10:12], out[12:]
        article = views.article.reshape(-1, 1)
        self._reads.run(views, requests, views.news_time, views.counted, article, reads)
        self._onward.run(views, requests, views.news_time, views.counted & views.in_session, article, onward)
        self._by_the_minute.run(views, requests, views.now_ms.astype(np.float64), views.counted, article, by_the_minute)
        everyone = self._had_read.run(views, requests, views.news_time, views.counted, views.trail, unread)
        unread *= -1 / (everyone + 1)
        unread += 1
        out += _FLOOR
