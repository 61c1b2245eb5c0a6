"""What only the order of a page is told: how its articles have fared when shown, overall and with this reader."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ranking.arrays import Floats, Records, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, Views
from ranking.state.clock import DAY_MS, MINUTE_MS, SESSION_GAP_MS
from ranking.state.exposure import BY_PLACE, BY_SHARE, CLICKS, HALF_LIVES, PRIOR_CLICKS, SHOWINGS, Counts, decay_of
from ranking.state.histories import SHOWN, Reader
from ranking.state.page_ratings import STEPS

PAGE_FEATURES = Features()
_SHOWINGS = min(PAGE_FEATURES.add(f"showings_{half_life:g}", "trending") for half_life in HALF_LIVES)
_CLICKS = min(PAGE_FEATURES.add(f"page_clicks_{half_life:g}", "trending") for half_life in HALF_LIVES)
_APPEAL = min(PAGE_FEATURES.add(f"appeal_{half_life:g}", "trending") for half_life in HALF_LIVES)
_LASTING_APPEAL = _APPEAL + len(HALF_LIVES) - 1
_PAGE_SHARE = min(PAGE_FEATURES.add(f"page_share_{half_life:g}", "trending") for half_life in HALF_LIVES)
_RATING = min(PAGE_FEATURES.add(f"rating_{step:g}", "trending") for step in STEPS)
_SINCE_FIRST_SHOWN = PAGE_FEATURES.add("since_first_shown", "new")
_SINCE_LAST_SHOWN = PAGE_FEATURES.add("since_last_shown", "trending")
_OWN_SHOWINGS = PAGE_FEATURES.add("own_showings", "new")
_OWN_SHOWINGS_THIS_VISIT = PAGE_FEATURES.add("own_showings_this_visit", "new")
_SINCE_OWN_SHOWING = PAGE_FEATURES.add("since_own_showing", "new")
_OWN_CATEGORY_RATE = PAGE_FEATURES.add("own_category_click_rate", "taste")
_OWN_READS = PAGE_FEATURES.add("own_reads")
_SINCE_OWN_READ = PAGE_FEATURES.add("since_own_read")
_SINCE_ANY_READ = PAGE_FEATURES.add("since_any_read")
_SINCE_ANY_SHOWING = PAGE_FEATURES.add("since_any_showing")
_PAGE_LENGTH = PAGE_FEATURES.add("page_length")
NEXT_READ = "next_read"  # the score of the other ranker
_LONG_AGO_MS = 30 * DAY_MS
_CATEGORIES = 256
_PRIOR_SHOWINGS = 20
_READ_ALREADY = np.float32(3)


def describe_showings(state: Counts, views: Views, requests: Requests, readers: Sequence[Reader]) -> Floats:
    """[PAGE_FEATURES, lists, width], logarithms."""
    out = np.ones((len(PAGE_FEATURES), *requests.candidates.shape), np.float32)
    for index, reader in enumerate(readers):
        request, shown = requests.records[index], np.frombuffer(reader.shown, SHOWN)
        articles, reads = (
            requests.candidates[index, : request["count"]],
            requests.reads[request["start"] : request["end"]],
        )
        _describe_overall(state, articles, request["now_ms"], views.news_time[index], out[:, index])
        _describe_own(articles, reads, shown, request["now_ms"], out[:, index])
        _describe_categories(requests, articles, reads, shown, np.zeros((_CATEGORIES, 2)), out[:, index])
    return np.log(out, out=out)


def untrained_lifts(showings: Floats) -> Floats:
    """What they add to a next read's score until a ranker has learnt their weights: nothing, for an unseen article."""
    lifts: Floats = showings[_LASTING_APPEAL] - _READ_ALREADY * (showings[_OWN_READS] > 0)
    return lifts


@kernel
def _minutes(now_ms: int, then_ms: int) -> float:
    return min(max(now_ms - then_ms, 0), _LONG_AGO_MS) / MINUTE_MS + 0.1


@kernel
def _describe_overall(state: Counts, articles: Any, now_ms: int, news_time: float, out: Floats) -> None:
    for position in range(len(articles)):
        article = articles[position]
        for h in range(len(HALF_LIVES)):
            counts, decay = state.counts[article, :, h], decay_of(state, article, h, news_time)
            out[_SHOWINGS + h, position] = counts[SHOWINGS] * decay + 0.1
            clicks = counts[CLICKS] * decay
            out[_CLICKS + h, position] = clicks + 0.1
            out[_APPEAL + h, position] = (clicks + PRIOR_CLICKS) / (counts[BY_PLACE] * decay + PRIOR_CLICKS)
            out[_PAGE_SHARE + h, position] = (clicks + 1) / (counts[BY_SHARE] * decay + 1)
        for pace in range(len(STEPS)):
            out[_RATING + pace, position] = np.exp(state.ratings.values[article, pace])
        out[_SINCE_FIRST_SHOWN, position] = _minutes(now_ms, state.times[article].first_ms or now_ms) + 1
        out[_SINCE_LAST_SHOWN, position] = _minutes(now_ms, state.times[article].latest_ms) + 1


@kernel
def _describe_own(articles: Any, reads: Records, shown: Records, now_ms: int, out: Floats) -> None:
    for position in range(len(articles)):
        showings = this_visit = times_read = shown_ms = read_ms = 0
        for k in range(len(shown)):
            if shown[k].article == articles[position]:
                showings, shown_ms = showings + 1, max(shown_ms, shown[k].ms)
                this_visit += now_ms - shown[k].ms <= SESSION_GAP_MS
        for k in range(len(reads)):
            if reads[k].article == articles[position]:
                times_read, read_ms = times_read + 1, reads[k].ms
        out[_OWN_SHOWINGS, position], out[_OWN_SHOWINGS_THIS_VISIT, position] = showings + 0.5, this_visit + 0.5
        out[_SINCE_OWN_SHOWING, position] = _minutes(now_ms, shown_ms)
        out[_OWN_READS, position], out[_SINCE_OWN_READ, position] = 1 + 4 * times_read, _minutes(now_ms, read_ms)
        out[_SINCE_ANY_READ, position] = _minutes(now_ms, reads[-1].ms if len(reads) else 0)
        out[_SINCE_ANY_SHOWING, position] = _minutes(now_ms, shown[-1].ms if len(shown) else 0)
        out[_PAGE_LENGTH, position] = len(articles)


@kernel
def _describe_categories(
    requests: Requests, articles: Any, reads: Records, shown: Records, sums: Any, out: Floats
) -> None:
    facts, marks, all_opened = requests.facts, requests.marks, 0
    marks[0] += 1
    for k in range(len(reads)):
        marks[reads[k].article] = marks[0]
    for k in range(len(shown)):
        category, is_opened = facts[shown[k].article].category % _CATEGORIES, marks[shown[k].article] == marks[0]
        sums[category, 0] += 1
        sums[category, 1] += is_opened
        all_opened += is_opened
    usual = (all_opened + 1) / (len(shown) + 10)
    for position in range(len(articles)):
        own = sums[facts[articles[position]].category % _CATEGORIES]
        out[_OWN_CATEGORY_RATE, position] = (own[1] / usual + _PRIOR_SHOWINGS) / (own[0] + _PRIOR_SHOWINGS)
