"""Who reads what. A reader follows up the story at hand, looks for a favourite topic, or takes the front page."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain
from random import Random

from messages.events import Pageview
from replay.newsroom.desk import PUBLISHER, TOWNS, Piece
from replay.newsroom.rhythm import DAY_MS, MINUTE_MS, READING, START_MS, moments

_VISITS_A_DAY = 3.1
_READS_ON = 0.72
_FOLLOWS_STORY = 0.35
_FOLLOWS_TASTE = 0.7
_FAVOURITES = (0.4, 0.3, 0.2, 0.1)  # how a reader's taste divides among their topics
_TRIES = 6
_SHOWN_FOR_MS = 3 * DAY_MS
_FRONT_PAGE_LASTS_MS = 10 * MINUTE_MS


@dataclass
class _Reader:
    user_id: str
    portal: str
    favourites: list[int]
    read: set[Piece] = field(default_factory=set)
    busy_until_ms: int = 0


class _Shelf:
    def __init__(self, pieces: list[Piece], now_ms: int) -> None:
        self.pieces = pieces
        self.attention = list(accumulate(piece.attention(now_ms) for piece in pieces))


class _FrontPage:
    """One portal's articles at one moment: by topic, and under None all together."""

    def __init__(self, recent: list[Piece], portal: str, now_ms: int) -> None:
        by_topic: dict[int | None, list[Piece]] = defaultdict(list)
        for piece in recent:
            if piece.article.portal_id in (None, portal):
                by_topic[piece.topic].append(piece)
                by_topic[None].append(piece)
        self._shelves = {topic: _Shelf(pieces, now_ms) for topic, pieces in by_topic.items()}

    def draw(self, random: Random, topic: int | None) -> Piece | None:
        shelf = self._shelves.get(topic)
        return random.choices(shelf.pieces, cum_weights=shelf.attention)[0] if shelf else None


def read(random: Random, pieces: list[Piece], topic_count: int, reader_count: int, end_ms: int) -> list[Pageview]:
    """In time order."""
    readers = [_new_reader(random, f"reader-{number}", topic_count) for number in range(1, reader_count + 1)]
    keenness = [random.lognormvariate(0, 0.7) for _ in readers]
    starts = moments(random, READING, START_MS, end_ms, _VISITS_A_DAY * reader_count)
    arrivals = zip(starts, random.choices(readers, keenness, k=len(starts)), strict=True)
    pageviews = chain.from_iterable(visit for _, visit in _visits(random, pieces, arrivals, end_ms))
    return sorted(pageviews, key=lambda pageview: pageview.timestamp_ms)


def passers_by(
    random: Random, pieces: list[Piece], topic_count: int, start_ms: int, end_ms: int, every_ms: int
) -> Iterator[Pageview]:
    """In time order, and made as they are asked for: a steady stream of readers who visit once."""
    arrivals = ((ms, _new_reader(random, f"visitor-{ms:x}", topic_count)) for ms in range(start_ms, end_ms, every_ms))
    waiting: list[Pageview] = []
    for now_ms, visit in _visits(random, pieces, arrivals, end_ms):
        waiting = sorted(waiting + visit, key=lambda pageview: pageview.timestamp_ms)
        due = bisect_right(waiting, now_ms, key=lambda pageview: pageview.timestamp_ms)
        yield from waiting[:due]
        del waiting[:due]


def _new_reader(random: Random, user_id: str, topic_count: int) -> _Reader:
    return _Reader(user_id, random.choice(list(TOWNS)), random.sample(range(topic_count), len(_FAVOURITES)))


def _visits(
    random: Random, pieces: list[Piece], arrivals: Iterable[tuple[int, _Reader]], end_ms: int
) -> Iterator[tuple[int, list[Pageview]]]:
    published = [piece.published_ms for piece in pieces]
    front_pages: dict[str, _FrontPage] = {}
    stale_at_ms = 0
    for now_ms, reader in arrivals:
        if now_ms >= stale_at_ms:
            recent = pieces[bisect_left(published, now_ms - _SHOWN_FOR_MS) : bisect_right(published, now_ms)]
            front_pages = {portal: _FrontPage(recent, portal, now_ms) for portal in TOWNS}
            stale_at_ms = now_ms + _FRONT_PAGE_LASTS_MS
        yield now_ms, [*_visit(random, reader, front_pages[reader.portal], max(now_ms, reader.busy_until_ms), end_ms)]


def _visit(random: Random, reader: _Reader, front_page: _FrontPage, now_ms: int, end_ms: int) -> Iterator[Pageview]:
    piece = None
    while now_ms < end_ms and (piece := _choose(random, reader, front_page, piece, now_ms)):
        reader.read.add(piece)
        depth = random.triangular(0.05, 1, 0.95 if piece.topic in reader.favourites else 0.2)
        engaged_s = round(5 + depth * random.uniform(60, 200), 1)
        yield Pageview(
            reader.user_id, piece.article.article_id, now_ms, PUBLISHER, reader.portal, round(depth, 2), engaged_s
        )
        now_ms = reader.busy_until_ms = now_ms + int(1000 * (engaged_s + random.uniform(2, 30)))
        if random.random() > _READS_ON:
            return


def _choose(random: Random, reader: _Reader, front_page: _FrontPage, last: Piece | None, now_ms: int) -> Piece | None:
    if last is not None and random.random() < _FOLLOWS_STORY:
        for piece in last.story:
            if piece.published_ms <= now_ms and piece not in reader.read:
                return piece
    by_taste = random.random() < _FOLLOWS_TASTE
    for _ in range(_TRIES):
        drawn = front_page.draw(random, random.choices(reader.favourites, _FAVOURITES)[0] if by_taste else None)
        if drawn is not None and drawn not in reader.read:
            return drawn
    return None
