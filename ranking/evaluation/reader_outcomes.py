"""The latest reading times and conversions of each reader, so that one that is sent again counts once."""

from collections import OrderedDict
from typing import Annotated

from messages.events import Conversion, Pageview
from ranking.state.clock import SESSION_GAP_MS
from ranking.stored import StoredAs

_MOST_READERS = 300_000
_LATEST = 8
_Latest = dict[int, dict[int, float]]  # by reader and time


class ReaderOutcomes:
    _seconds: Annotated[OrderedDict[int, dict[int, float]], StoredAs(_Latest)]
    _conversions: Annotated[OrderedDict[int, dict[int, float]], StoredAs(_Latest)]

    def __init__(self) -> None:
        self._seconds, self._conversions = OrderedDict(), OrderedDict()

    def new_seconds(self, reader: int, view: Pageview) -> float:
        """A tab that is left open counts for half an hour."""
        return _growth(self._seconds, reader, view.timestamp_ms, min(view.engaged_s or 0, SESSION_GAP_MS / 1000))

    def is_new(self, reader: int, conversion: Conversion) -> bool:
        return _growth(self._conversions, reader, conversion.timestamp_ms, 1) > 0

    def forget(self, reader: int) -> None:
        self._seconds.pop(reader, None)
        self._conversions.pop(reader, None)


def _growth(amounts: OrderedDict[int, dict[int, float]], reader: int, time_ms: int, amount: float) -> float:
    """Over what was noted for that time before. What is older than all that is remembered was probably noted."""
    own = amounts[reader] = amounts.pop(reader, {})
    if len(amounts) > _MOST_READERS:
        amounts.popitem(last=False)
    before = own.get(time_ms, 0)
    own[time_ms] = max(amount, before)
    if len(own) > _LATEST:
        del own[min(own)]
    return own.get(time_ms, before) - before
