"""Reading time from a tracker's pings, for log files and topics alike."""

from collections import OrderedDict

import msgspec

FOLLOWED_MS = 3_600_000  # after a pageview
_MOST_FOLLOWED = 500_000
# Trackers fall silent while a reader is idle, so after a longer pause a ping stands for the usual heartbeat alone.
_LONGEST_HEARTBEAT_S, _USUAL_HEARTBEAT_S = 35, 10


class _Reading[View](msgspec.Struct, gc=False):
    view: View
    began_ms: int
    latest_ms: int
    engaged_s: float
    at_latest: tuple[float | None, ...] = ()  # the pings of that moment: GA4 gives a batch of events one time


class ReadingTimes[View]:
    def __init__(self) -> None:
        self._readings: OrderedDict[tuple[str, str], _Reading[View]] = OrderedDict()

    def begin(self, user_id: str, article_id: str, time_ms: int, engaged_s: float | None, view: View) -> None:
        readings, key = self._readings, (user_id, article_id)
        if key not in readings or readings[key].began_ms < time_ms:
            readings.pop(key, None)
            readings[key] = _Reading(view, time_ms, time_ms, engaged_s or 0)
        while len(readings) > _MOST_FOLLOWED or next(iter(readings.values())).began_ms < time_ms - FOLLOWED_MS:
            readings.popitem(last=False)

    def ping(self, user_id: str, article_id: str, time_ms: int, added_s: float | None) -> tuple[View, float] | None:
        """Returns the pageview with its reading time so far. A ping that is late, or comes again, adds nothing."""
        reading = self._readings.get((user_id, article_id))
        if reading is None or not reading.latest_ms <= time_ms <= reading.began_ms + FOLLOWED_MS:
            return None
        pause_s = (time_ms - reading.latest_ms) / 1000
        earlier = () if pause_s else reading.at_latest[-8:]
        if added_s in earlier:
            return None
        reading.latest_ms, reading.at_latest = time_ms, (*earlier, added_s)
        if added_s is None:
            added_s = pause_s if pause_s <= _LONGEST_HEARTBEAT_S else _USUAL_HEARTBEAT_S
        reading.engaged_s = round(reading.engaged_s + added_s, 3)
        return reading.view, reading.engaged_s
