"""A newsroom and its readers, generated from a seed. Nothing in it is real."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

from messages.errors import UserError
from messages.events import Article, Conversion, Impression, LogEvent, Pageview
from replay.newsroom.audience import read
from replay.newsroom.desk import publish
from replay.newsroom.front_pages import with_front_pages, with_subscriptions
from replay.newsroom.rhythm import DAY_MS, START_MS
from replay.newsroom.writing import load_topics

__all__ = ["START_MS", "Newsroom", "generate"]


@dataclass(frozen=True)
class Newsroom:
    """The lists are in time order. `topics` gives each article id's hidden topic, for checking what a model learnt."""

    articles: list[Article]
    pageviews: list[Pageview]
    topics: dict[str, str]
    impressions: list[Impression] = field(default_factory=list)
    conversions: list[Conversion] = field(default_factory=list)

    def events(self) -> list[LogEvent]:
        """In time order."""
        events: list[LogEvent] = [*self.articles, *self.pageviews, *self.impressions, *self.conversions]
        return sorted(events, key=time_of)

    def write(self, folder: Path | str) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name in ("articles", "pageviews", "impressions", "conversions"):
            if events := getattr(self, name):
                pq.write_table(_table(events), Path(folder, f"{name}.parquet"))


def generate(
    seed: int = 0, days: float = 3, readers: int = 1000, articles_per_day: float = 115, front_pages: bool = False
) -> Newsroom:
    """A reader makes about ten pageviews a day. The first articles are published before the first day.

    `front_pages` adds impressions, subscribers and conversions.
    """
    if not (days * DAY_MS >= 1 and readers > 0 and articles_per_day > 0):
        raise UserError("a newsroom needs more than zero days, readers and articles")
    topics = load_topics()
    end_ms = START_MS + int(days * DAY_MS)
    pieces = publish(Random(f"desk {seed}"), topics, end_ms, articles_per_day)
    pageviews = read(Random(f"audience {seed}"), pieces, len(topics), readers, end_ms)
    hidden_topics = {piece.article.article_id: topics[piece.topic].name for piece in pieces}
    articles = [piece.article for piece in pieces]
    if not front_pages:
        return Newsroom(articles, pageviews, hidden_topics)
    pageviews, impressions = with_front_pages(Random(f"front pages {seed}"), pieces, pageviews)
    pageviews, conversions = with_subscriptions(Random(f"subscriptions {seed}"), pieces, pageviews)
    return Newsroom(articles, pageviews, hidden_topics, impressions, conversions)


def time_of(event: LogEvent) -> int:
    return event.published_at_ms or 0 if isinstance(event, Article) else event.timestamp_ms


def _table(events: Sequence[LogEvent]) -> pa.Table:
    columns = {
        name.removesuffix("_ms"): pa.array(
            [getattr(event, name) for event in events], pa.timestamp("ms", "UTC") if name.endswith("_ms") else None
        )
        for name in events[0].__struct_fields__
    }
    return pa.table({name: column for name, column in columns.items() if column.type != pa.null()})
