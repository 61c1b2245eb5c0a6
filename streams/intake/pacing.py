"""How long the broker holds the intake's fetches.

A fetch names every input partition, and costs the broker three times as much as a write. If each write ended one, that
would be most of its work.
"""

from streams.kafka.reading import Pace

_JUDGED_EVERY_S = 5.0
# Messages a second from which a pace saves fetches. It is kept down to half of that.
_DENSE = {Pace.GATHERING_LONG: 40, Pace.GATHERING: 300}


class Pacing:
    def __init__(self, now_s: float) -> None:
        self.pace = Pace.FOLLOWING
        self._since_s = now_s
        self._over_http = self._awaited = 0

    def note(self, over_http: int, awaited: int, now_s: float) -> bool:
        """Says whether the pace has changed.

        What comes over HTTP goes along with the reads, so no page waits for it. Other pageviews are `awaited`.
        """
        self._over_http += over_http
        self._awaited += awaited
        before = self.pace
        if (elapsed_s := now_s - self._since_s) >= _JUDGED_EVERY_S:
            gathering = Pace.GATHERING if self._awaited else Pace.GATHERING_LONG
            least = _DENSE[gathering] / (2 if gathering is before else 1)
            self.pace = gathering if (self._over_http + self._awaited) / elapsed_s >= least else Pace.FOLLOWING
            self._since_s, self._over_http, self._awaited = now_s, 0, 0
        return self.pace is not before
