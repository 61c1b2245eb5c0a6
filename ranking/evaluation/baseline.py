"""The list to beat: the portal's most read articles of the moment, less those that the reader has read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from messages.events import Pageview, stable_key
from ranking.arrays import Bools, Doubles, Longs, grown, kernel
from ranking.sources.popular import CHART_LENGTH, count_read
from ranking.sources.protocol import LIST_LENGTH
from ranking.state.clock import Clock
from ranking.state.first_reads import FirstReads, has_read, note_read
from ranking.state.scopes import Scopes
from ranking.stored import Stored


class Guesses(NamedTuple):
    """For each pageview. Articles stand as their `stable_key`."""

    articles: Longs
    first_read: Bools
    now_ms: Longs
    lists: Longs  # [pageviews, LIST_LENGTH], padded with 0


class PopularBaseline:
    """It needs no histories and no catalogue, so it is cheap enough to answer every pageview."""

    _clock: Stored[Clock]
    _read_by_batch_end: Stored[FirstReads]
    _read_so_far: Stored[FirstReads]
    _scopes: Stored[Scopes]
    _charts: Stored[Longs]
    _levels: Stored[Doubles]

    def __init__(self) -> None:
        self._clock = Clock()
        # Two copies: the clock needs a whole batch's first reads, while a list may know only the earlier ones.
        self._read_by_batch_end, self._read_so_far = FirstReads(), FirstReads()
        self._scopes = Scopes()
        self._charts = np.zeros((1, CHART_LENGTH), np.int64)
        self._levels = np.full(self._charts.shape, -np.inf)

    def answer(self, views: Sequence[Pageview]) -> Guesses:
        known = self._scopes
        scopes = np.array([known.number(view.publisher_id, view.portal_id) for view in views], int)
        self._charts, self._levels = (
            grown(self._charts, len(known.numbers)),
            grown(self._levels, len(known.numbers), -np.inf),
        )
        readers = np.array([stable_key(view.user_id) for view in views], np.int64)
        articles = np.array([stable_key(view.article_id) for view in views], np.int64)
        first_read = self._read_by_batch_end.note(readers, articles)
        now_ms, news_time = self._clock.advance(views, first_read)
        lists = np.zeros((len(views), LIST_LENGTH), np.int64)
        _answer(self._charts, self._levels, self._read_so_far.seen, scopes, readers, articles, news_time, lists)
        return Guesses(articles, first_read, now_ms, lists)


@kernel
def _answer(
    charts: Longs,
    levels: Doubles,
    seen: np.ndarray,
    scopes: Longs,
    readers: Longs,
    articles: Longs,
    news_time: Doubles,
    lists: Longs,
) -> None:
    for i in range(len(readers)):
        chart, length = charts[scopes[i]], 0
        if note_read(seen, readers[i], articles[i]):
            count_read(chart, levels[scopes[i]], articles[i], news_time[i])
        for place in range(CHART_LENGTH):
            if length == LIST_LENGTH or chart[place] == 0:
                break
            if not has_read(seen, readers[i], chart[place]):
                lists[i, length] = chart[place]
                length += 1
