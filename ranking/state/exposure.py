"""How often each article is shown and then opened, beside what its places on the page would draw anyway.

A showing adds the click rate of its place to the article's expected clicks, and the article's appeal to the place's
count. So neither gets the credit that is due to the other.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from messages.events import Event, Impression, Pageview, stable_key
from ranking.arrays import Doubles, Floats, Longs, Records, Rows, grown, kernel
from ranking.state.catalogue import Catalogue
from ranking.state.page_ratings import PageRatings, Ratings, note_showing, note_win
from ranking.stored import Stored

HALF_LIVES = (1 / 32, 1 / 8, 1 / 2, 2.0, 16.0)
# Clicks are expected by an article's places alone, and by its share of each page.
SHOWINGS, BY_PLACE, BY_SHARE, CLICKS = range(4)
_KINDS = 4
SLOTS = 32  # lower ones count as the last
PRIOR_CLICKS = 2.0
# After a click that names its list, so many pageviews that name none are taken to have come from elsewhere.
UNNAMED_PASSED_OVER = 20
PLACEMENTS = 61  # hashed
_PLACES = PLACEMENTS * SLOTS  # the row after them sums all
_PAGES = _PLACES + 1  # this row counts pages in place of showings
_OPENED = -1
_PAIRS = 1 << 20
_MOST_SHOWINGS = 8  # that one reader adds to an article
_HALVED_AT = 20_000  # clicks
_ONCE_READ = 0.3  # of the chance of a click

_ARTICLE = np.dtype([("news_time", np.float64), ("first_ms", np.int64), ("latest_ms", np.int64)])
_PAIR = np.dtype(
    [
        ("reader", np.uint32),
        ("list", np.uint16),
        ("place", np.int16),  # _OPENED unless a click may still come
        ("page_start", np.int64),
        ("page_length", np.int16),
        ("showings", np.uint8),
        ("is_read", np.uint8),
    ]
)


class Counts(NamedTuple):
    times: Records  # [articles] of _ARTICLE
    counts: Floats  # [articles, kinds, HALF_LIVES] as of that news time
    ratings: Ratings


class _Tables(NamedTuple):
    places: Doubles
    pairs: Records
    passing_over: Rows


class _Sightings(NamedTuple):
    """One row for each showing of an article, and for each pageview."""

    readers: Longs
    lists: Longs  # 0 for a pageview that names none
    lengths: Longs  # of the page
    articles: Longs
    places: Longs  # or _OPENED
    now_ms: Longs
    news_time: Doubles


class Exposure:
    _times: Stored[Records]
    _counts: Stored[Floats]
    _places: Stored[Doubles]  # clicks, and showings weighed by their articles' appeal
    _pairs: Stored[Records]  # the latest showing of an article to a reader, until another pair takes its cell

    _passing_over: Stored[Rows]  # by placement
    _ratings: Stored[PageRatings]

    def __init__(self) -> None:
        self._times = np.zeros(1, _ARTICLE)
        self._counts = np.zeros((1, _KINDS, len(HALF_LIVES)), np.float32)
        self._places = np.zeros((_PAGES + 1, 2))
        self._pairs = np.zeros(0, _PAIR)
        self._passing_over, self._ratings = np.zeros(PLACEMENTS, np.int32), PageRatings()

    def counts(self, articles: int, for_writing: bool = False) -> Counts:
        self._times, self._counts = grown(self._times, articles), grown(self._counts, articles)
        return Counts(self._times, self._counts, self._ratings.of(articles, for_writing))

    def take_in(
        self, batch: Sequence[Event], catalogue: Catalogue, opened: Rows, now_ms: Longs, news_time: Doubles
    ) -> None:
        """`opened` has each pageview's article. The times are those before the batch, then after each pageview."""
        if not len(self._pairs) and not any(type(event) is Impression and event.article_ids for event in batch):
            return
        rows: list[tuple[int, ...]] = []
        passed = 0
        for event in batch:
            if type(event) is Pageview:
                names_a_list, passed = bool(event.recommendation_id), passed + 1
                rows.append((stable_key(event.user_id), names_a_list, 1, opened[passed - 1], _OPENED, passed))
            elif type(event) is Impression:
                shown = [pair for pair in enumerate(catalogue.listed_rows(event.article_ids).tolist()) if pair[1]]
                page = stable_key(event.user_id), stable_key(event.recommendation_id), len(shown)
                first = stable_key(event.placement or "") % PLACEMENTS * SLOTS
                rows += [(*page, row, first + min(slot, SLOTS - 1), passed) for slot, row in shown]
        *columns, moments = np.array(rows, np.int64).reshape(-1, 6).T.copy()
        self._pairs = grown(self._pairs, _PAIRS)
        state, tables = (
            self.counts(len(catalogue.facts), for_writing=True),
            _Tables(self._places, self._pairs, self._passing_over),
        )
        _count(state, tables, catalogue.facts, _Sightings._make([*columns, now_ms[moments], news_time[moments]]))


@kernel
def decay_of(state: Counts, article: int, half_life: int, news_time: float) -> float:
    return float(np.exp2(max(min(state.times[article].news_time - news_time, 0) / HALF_LIVES[half_life], -60)))


@kernel
def _add(state: Counts, article: int, kind: int, amount: float, news_time: float) -> None:
    for h in range(len(HALF_LIVES)):
        decay = decay_of(state, article, h, news_time)
        for own in range(_KINDS):
            count = state.counts[article, own, h] * decay + amount * (own == kind)
            state.counts[article, own, h] = count if count > 1e-12 else 0
    state.times[article].news_time = news_time


@kernel
def _click_rate(places: Doubles, place: int) -> float:
    """Of an average article there."""
    overall = (places[_PLACES, 0] + 1) / (places[_PLACES, 1] + 20)
    return float((places[place, 0] + PRIOR_CLICKS) / (places[place, 1] + PRIOR_CLICKS / overall))


@kernel
def _pair_of(tables: _Tables, facts: Records, seen: _Sightings, i: int) -> Any:
    key = seen.readers[i] ^ (facts[seen.articles[i]].key >> 1)
    pair, reader = tables.pairs[key % _PAIRS], np.uint32(key // _PAIRS & 0xFFFFFFFF | 1)
    if pair.reader != reader:
        pair.reader, pair.place, pair.showings, pair.is_read = reader, _OPENED, 0, 0
    return pair


@kernel
def _count(state: Counts, tables: _Tables, facts: Records, seen: _Sightings) -> None:
    i = 0
    while i < len(seen.readers):
        if seen.places[i] == _OPENED:
            _open(state, tables, _pair_of(tables, facts, seen, i), seen, i)
        else:
            _show_page(state, tables, facts, seen, i)
        i += seen.lengths[i]


@kernel
def _show_page(state: Counts, tables: _Tables, facts: Records, seen: _Sightings, first: int) -> None:
    places, start, total, is_counted = tables.places, state.ratings.written[0], 0.0, False
    for i in range(first, first + seen.lengths[first]):
        weight = _weight(places, seen.places[i], _pair_of(tables, facts, seen, i))
        note_showing(state.ratings, seen.articles[i], weight)
        total += weight
    clicks_a_page = (places[_PAGES, 0] + 1) / (places[_PAGES, 1] + 2)
    for i in range(first, first + seen.lengths[first]):
        pair, list_key = _pair_of(tables, facts, seen, i), seen.lists[i] & 0xFFFF
        if (pair.showings and pair.list == list_key) or pair.showings == _MOST_SHOWINGS:
            continue
        pair.list, pair.place, pair.showings, is_counted = list_key, seen.places[i], pair.showings + 1, True
        pair.page_start, pair.page_length = start, seen.lengths[first]
        _show(state, places, seen, i, clicks_a_page * _weight(places, seen.places[i], pair) / total)
    places[_PAGES, 1] += is_counted


@kernel
def _weight(places: Doubles, place: int, pair: Any) -> float:
    return _click_rate(places, place) * (_ONCE_READ if pair.is_read else 1.0)


@kernel
def _show(state: Counts, places: Doubles, seen: _Sightings, i: int, share: float) -> None:
    article, place, news_time = seen.articles[i], seen.places[i], seen.news_time[i]
    lately, times = state.counts[article, :, len(HALF_LIVES) - 1], state.times[article]
    appeal = (lately[CLICKS] + PRIOR_CLICKS) / (lately[BY_PLACE] + PRIOR_CLICKS)
    _add(state, article, SHOWINGS, 1.0, news_time)
    _add(state, article, BY_PLACE, _click_rate(places, place), news_time)
    _add(state, article, BY_SHARE, share, news_time)
    places[place, 1] += appeal
    places[_PLACES, 1] += appeal
    times.first_ms, times.latest_ms = times.first_ms or seen.now_ms[i], seen.now_ms[i]


@kernel
def _open(state: Counts, tables: _Tables, pair: Any, seen: _Sightings, i: int) -> None:
    place, places, pair.is_read = np.int64(pair.place), tables.places, 1
    if place == _OPENED:
        return
    if seen.lists[i]:
        tables.passing_over[place // SLOTS] = UNNAMED_PASSED_OVER
    elif tables.passing_over[place // SLOTS]:
        tables.passing_over[place // SLOTS] -= 1
        return
    pair.place = _OPENED
    _add(state, seen.articles[i], CLICKS, 1.0, seen.news_time[i])
    note_win(state.ratings, seen.articles[i], pair.page_start, pair.page_length)
    for row in (place, np.int64(_PLACES), np.int64(_PAGES)):
        places[row, 0] += 1
    for other in range(len(places) if places[_PLACES, 0] > _HALVED_AT else 0):
        places[other, 0] /= 2
        places[other, 1] /= 2
