"""Events in, lists out, with no service in between."""

from msgspec.structs import replace

from messages.events import Article, Pageview, stable_key
from ranking.engine import Engine
from ranking.sources.protocol import Quotas
from ranking.state.histories import RecentReaders
from ranking.stored import restore, to_arrays
from ranking.strategies import rank

NOON = 1_709_553_600_000
MINUTE = 60_000
DAY = 1440 * MINUTE


def article(article_id, minute=-60, **fields):
    return Article(str(article_id), published_at_ms=NOON + int(minute * MINUTE), **fields)


def view(user_id, article_id, minute=0, **fields):
    return Pageview(str(user_id), str(article_id), NOON + int(minute * MINUTE), **fields)


class Timeline:
    def __init__(self, batch_size=256):
        self.engine, self.readers, self._batch_size = Engine(), RecentReaders(), batch_size

    def steps(self, events):
        return (
            self.engine.step(batch, self.readers.find, Quotas())
            for batch in self.engine.split(events, self._batch_size)
        )

    def lists(self, events, strategy="follow"):
        return [
            [self.engine.catalogue.ids[row[position]] for position in positions if position >= 0]
            for step in self.steps(events)
            for row, positions in zip(step.articles, rank(strategy, step, None, 10).positions, strict=True)
        ]

    def last(self, events):
        """The last pageview's candidates, and a function from a feature's name to its value for each of them."""
        step = list(self.steps(events))[-1]
        ids = [self.engine.catalogue.ids[row] for row in step.articles[-1] if row]
        return ids, lambda name: dict(zip(ids, (2.718281828 ** step.feature(name)[-1]).tolist(), strict=False))


def stored_bytes(state):
    """All that a snapshot of it would hold."""
    return b"".join(array.tobytes() for array in to_arrays(state).values())


def restored(state, fresh):
    restore(fresh, {path: array.copy() for path, array in to_arrays(state).items()})
    return fresh


def with_side_fields(events):
    def decorated(event):
        if isinstance(event, Article):
            return replace(event, tags=(event.category, event.article_id[:3]), authors=(event.article_id[-3],))
        kind = stable_key(event.user_id) % 6
        sides = {
            "device": f"d{kind % 2}",
            "region": f"r{kind}",
            "referrer": f"https://{event.timestamp_ms % 3}.example",
        }
        return replace(event, **sides, is_subscriber=kind == 0)

    return [*map(decorated, events)]
