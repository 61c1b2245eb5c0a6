"""Puts the messages of several partitions back into the order in which they were sent."""

from bisect import bisect_right

from streams.kafka.offsets import Partition

_MOST_WAITING = 300_000
GAP_WAIT_S = 3.0


class Merge[Item]:
    """The order is Kafka's record time, then a replay's numbering or else the event's own time."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, int, bytes | None, int, Item]] = []
        self._latest: dict[Partition, tuple[int, int]] = {}
        self._arrivals = 0
        self._next_number: dict[bytes, int] = {}
        self._gap_since_s: float | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, partition: Partition, sent_ms: int, event_ms: int, replay: bytes | None, item: Item) -> None:
        """`replay` is the value of the replay header."""
        number = int.from_bytes(replay[8:16]) if replay else event_ms
        # A partition's own order always stands, whatever its times say.
        place = self._latest[partition] = max((sent_ms, number), self._latest.get(partition, (0, 0)))
        self._arrivals += 1
        self._waiting.append((*place, self._arrivals, replay and replay[:8], number, item))

    def release(self, unfinished: list[Partition], now_s: float) -> list[Item]:
        """What no message still to be fetched from the `unfinished` partitions, or from a replay, could precede."""
        waiting = self._waiting
        waiting.sort()
        end = len(waiting)
        if end < _MOST_WAITING and unfinished:
            frontier = min(self._latest.get(partition, (-1, -1)) for partition in unfinished)
            end = bisect_right(waiting, frontier, key=lambda entry: entry[:2])
        end = self._before_first_gap(end, now_s)
        self._waiting = waiting[end:]
        return [entry[-1] for entry in waiting[:end]]

    def _before_first_gap(self, end: int, now_s: float) -> int:
        # A replay that was killed, or that began before this process, leaves gaps for good.
        gives_up = self._gap_since_s is not None and now_s - self._gap_since_s > GAP_WAIT_S
        for place in range(end):
            _, _, _, replay, number, _ = self._waiting[place]
            if replay:
                expected = self._next_number.get(replay, 0)
                if number > expected and not gives_up and len(self._waiting) < _MOST_WAITING:
                    if place or self._gap_since_s is None:
                        self._gap_since_s = now_s
                    return place
                self._next_number[replay] = max(expected, number + 1)
        self._gap_since_s = None
        return end
