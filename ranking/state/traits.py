"""What kind of reader someone is at a pageview, as a few small numbers. 0 means that it is not known."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from messages.events import Pageview, stable_key
from ranking.arrays import Bools, Floats, Longs, Records, Rows, kernel
from ranking.state.clock import SESSION_GAP_MS

# With how many values each has. A site's own values are hashed, so any number of them takes the same room.
TRAITS = {
    "device": 64,
    "referrer": 64,
    "region": 128,
    "subscriber": 3,
    "history_length": 10,
    "visit_depth": 6,
    "pace": 8,
    "engagement": 8,
}
DEVICE, REFERRER, REGION, SUBSCRIBER, _HISTORY_LENGTH, _VISIT_DEPTH, _PACE, ENGAGEMENT = range(len(TRAITS))
_SIDE_FIELDS = SUBSCRIBER + 1
_LARGEST = tuple(size - 1 for size in TRAITS.values())
_LONGEST_ENGAGEMENT_S = 900
_HOST = re.compile(r"(?:[\w+.-]+://)?(?:www\.)?([^/?#]*)")

STANDING = np.dtype(
    [
        ("latest_ms", np.int64),
        ("pageviews", np.int32),
        ("visit_depth", np.int32),
        ("engaged_s", np.float32),  # at the latest pageview. It is not known until the reader leaves it
        ("usual_engaged_s", np.float32),
        ("traits", np.uint8, len(TRAITS)),
    ]
)


class Traits(NamedTuple):
    now: Rows  # [pageviews, TRAITS]
    when_choosing: Rows  # at the reader's previous pageview, if that is of the same visit
    previous_engaged_s: Floats  # [pageviews]


def advance(standings: Records, slots: Rows, is_new: Bools, views: Sequence[Pageview]) -> Traits:
    """Each pageview moves on the reader at its slot. One that is not later than their latest changes no trait."""
    sides = np.empty((len(views), _SIDE_FIELDS), np.int32)
    sides[:, DEVICE] = _codes([view.device for view in views], DEVICE, str)
    sides[:, REFERRER] = _codes([view.referrer for view in views], REFERRER, _site_of)
    sides[:, REGION] = _codes([view.region for view in views], REGION, str)
    sides[:, SUBSCRIBER] = [0 if view.is_subscriber is None else 1 + view.is_subscriber for view in views]
    times_ms = np.array([view.timestamp_ms for view in views], np.int64)
    engaged_s = np.array([view.engaged_s or 0 for view in views], np.float32)
    now, when_choosing = np.empty((2, len(views), len(TRAITS)), np.int32)
    traits = Traits(now, when_choosing, np.zeros(len(views), np.float32))
    _advance(standings, slots, is_new, times_ms, sides, engaged_s, traits)
    return traits


def _site_of(referrer: str) -> str:
    return match[1] if (match := _HOST.match(referrer)) else referrer


def _codes(values: list[str | None], trait: int, plain: Callable[[str], str]) -> list[int] | int:
    codes = {value: 1 + stable_key(plain(value.lower())) % _LARGEST[trait] for value in set(values) if value}
    return [codes[value] if value else 0 for value in values] if codes else 0


@kernel
def _band(trait: int, size: float, ratio: float) -> int:
    """Sizes from 1 up, in bands that widen by this ratio."""
    return min(1 + int(np.log(max(size, 1.0)) / np.log(ratio) + 1e-6), _LARGEST[trait])


@kernel
def _advance(
    standings: Records, slots: Rows, is_new: Bools, times_ms: Longs, sides: Rows, engaged_s: Floats, out: Traits
) -> None:
    for i in range(len(slots)):
        reader = standings[slots[i]]
        if is_new[i]:
            reader.latest_ms = reader.pageviews = reader.visit_depth = reader.engaged_s = reader.usual_engaged_s = 0
            for trait in range(len(_LARGEST)):
                reader.traits[trait] = 0
        gap_ms = times_ms[i] - reader.latest_ms
        in_visit = gap_ms <= SESSION_GAP_MS
        for trait in range(len(_LARGEST)):
            out.when_choosing[i, trait] = reader.traits[trait] if in_visit else 0
        if gap_ms > 0:
            if reader.engaged_s:
                out.previous_engaged_s[i] = reader.engaged_s
                usual_s = reader.usual_engaged_s or reader.engaged_s
                reader.usual_engaged_s = usual_s**0.7 * reader.engaged_s**0.3
                reader.traits[ENGAGEMENT] = _band(ENGAGEMENT, reader.usual_engaged_s / 5, 1.7)
            reader.latest_ms, reader.engaged_s = times_ms[i], 0
            reader.pageviews += 1
            reader.visit_depth = reader.visit_depth * in_visit + 1
            reader.traits[_HISTORY_LENGTH] = _band(_HISTORY_LENGTH, reader.pageviews, 2.0)
            reader.traits[_VISIT_DEPTH] = _band(_VISIT_DEPTH, reader.visit_depth, 1.7)
            reader.traits[_PACE] = _band(_PACE, gap_ms / 10_000, 2.2) if in_visit else 0
            for trait in range(_SIDE_FIELDS):
                reader.traits[trait] = sides[i, trait]
        if gap_ms >= 0:
            reader.engaged_s = max(reader.engaged_s, min(engaged_s[i], _LONGEST_ENGAGEMENT_S))
        for trait in range(len(_LARGEST)):
            out.now[i, trait] = reader.traits[trait]
            if not in_visit and trait < _SIDE_FIELDS:
                out.when_choosing[i, trait] = sides[i, trait]
