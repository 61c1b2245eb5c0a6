"""What gets published: stories of one or more articles, for one portal or for all."""

from dataclasses import dataclass, field
from random import Random

from messages.events import Article
from replay.newsroom.rhythm import DAY_MS, HOUR_MS, MINUTE_MS, PUBLISHING, START_MS, moments
from replay.newsroom.writing import Topic, write_story

PUBLISHER = "example-media"
TOWNS = {
    "coast": ("Saltmere", "Gullhaven", "Tidewick", "Dunmouth Bay", "Kelpsea", "Northquay"),
    "valley": ("Aldervale", "Millbeck Cross", "Fernholt", "Brackenford", "Oxmeadow", "Larkfell"),
    "city": ("Eastmarket", "Ironbury", "Kilnside", "Spiregate", "Westwharf", "Copperton"),
}
BACK_CATALOGUE_MS = 30 * HOUR_MS

_SHARE_FOR_ONE_PORTAL = 0.35
_STORY_LENGTHS = (1, 1, 1, 2, 2, 3, 4)
_BREAKING_EVERY = 30  # stories
_BREAKING_LENGTH = 5
_BREAKING_APPEAL = 25.0
_BREAKING_TOPICS = ("crime", "transport", "elections", "energy", "jobs")


@dataclass(eq=False)
class Piece:
    """An article, with what only the generator knows about it."""

    article: Article
    published_ms: int
    topic: int
    appeal: float
    half_life_ms: int
    story: list[Piece] = field(repr=False)

    def attention(self, now_ms: int) -> float:
        return float(self.appeal * 0.5 ** ((now_ms - self.published_ms) / self.half_life_ms))


def publish(random: Random, topics: list[Topic], end_ms: int, articles_per_day: float) -> list[Piece]:
    """In order of publication."""
    mean_length = sum(_STORY_LENGTHS) / len(_STORY_LENGTHS)
    starts = moments(random, PUBLISHING, START_MS - BACK_CATALOGUE_MS, end_ms, articles_per_day / mean_length)
    desk = _Desk(random, topics)
    pieces = [
        piece
        for number, start_ms in enumerate(starts, 1)
        for piece in desk.story(number, start_ms, breaking=number % _BREAKING_EVERY == 0)
        if piece.published_ms < end_ms
    ]
    return sorted(pieces, key=lambda piece: piece.published_ms)


class _Desk:
    def __init__(self, random: Random, topics: list[Topic]) -> None:
        self._random = random
        self._topics = topics
        self._breaking_topics = [index for index, topic in enumerate(topics) if topic.name in _BREAKING_TOPICS]
        self._topics_due: list[int] = []
        self._unwritten: list[list[tuple[str, str, str]]] = [[] for _ in topics]

    def story(self, number: int, published_ms: int, breaking: bool) -> list[Piece]:
        random = self._random
        index = random.choice(self._breaking_topics) if breaking else self._next_topic()
        topic = self._topics[index]
        outline, portal, town = self._next_outline(index)
        shared = breaking or random.random() > _SHARE_FOR_ONE_PORTAL
        appeal = _BREAKING_APPEAL if breaking else random.lognormvariate(0, 0.5)
        length = _BREAKING_LENGTH if breaking else random.choice(_STORY_LENGTHS)
        story: list[Piece] = []
        for part, (title, teaser) in enumerate(write_story(random, topic, outline, town, length), 1):
            article_id = f"a{number}-{part}"
            article = Article(
                article_id,
                title=f"Breaking: {title}" if breaking and part == 1 else title,
                teaser=teaser,
                url=f"https://news.example/{topic.category}/{article_id}",
                category=topic.category,
                publisher_id=PUBLISHER,
                portal_id=None if shared else portal,
                is_paywalled=part > 1 and random.random() < 0.3,
                published_at_ms=published_ms,
            )
            half_life_ms = 2 * HOUR_MS if breaking else DAY_MS // 2
            story.append(Piece(article, published_ms, index, appeal * 0.8 ** (part - 1), half_life_ms, story))
            published_ms += random.randrange(20, 70 if breaking else 400) * MINUTE_MS
        return story

    def _next_topic(self) -> int:
        """In shuffled rounds, so that no topic goes unserved for long."""
        if not self._topics_due:
            self._topics_due = self._random.sample(range(len(self._topics)), len(self._topics))
        return self._topics_due.pop()

    def _next_outline(self, topic: int) -> tuple[str, str, str]:
        """No story happens in the same town twice until all have happened everywhere."""
        unwritten = self._unwritten[topic]
        if not unwritten:
            stories = self._topics[topic].stories
            unwritten += [(story, portal, town) for story in stories for portal in TOWNS for town in TOWNS[portal]]
            self._random.shuffle(unwritten)
        return unwritten.pop()
