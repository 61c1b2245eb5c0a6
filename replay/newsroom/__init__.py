"""A newsroom and its readers, generated from a seed. Nothing in it is real."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from messages.errors import UserError
from messages.events import Article, Pageview
from replay.newsroom.audience import read
from replay.newsroom.desk import publish
from replay.newsroom.rhythm import DAY_MS, START_MS
from replay.newsroom.writing import load_topics

__all__ = ["START_MS", "Newsroom", "generate"]


@dataclass(frozen=True)
class Newsroom:
    """Both lists are in time order. `topics` gives each article id's hidden topic, for checking what a model learnt."""

    articles: list[Article]
    pageviews: list[Pageview]
    topics: dict[str, str]

    def events(self) -> list[Article | Pageview]:
        """In time order."""
        events: list[Article | Pageview] = [*self.articles, *self.pageviews]
        return sorted(events, key=_time_of)

    def ending_at(self, end_ms: int) -> "Newsroom":
        """The same, moved in time so that nothing happens after that."""
        shift_ms = end_ms - _time_of(self.events()[-1])
        articles = [replace(article, published_at_ms=_time_of(article) + shift_ms) for article in self.articles]
        pageviews = [replace(view, timestamp_ms=view.timestamp_ms + shift_ms) for view in self.pageviews]
        return Newsroom(articles, pageviews, self.topics)

    def write(self, folder: Path | str) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        pq.write_table(_table(self.articles, Article.__struct_fields__), Path(folder, "articles.parquet"))
        pq.write_table(_table(self.pageviews, Pageview.__struct_fields__), Path(folder, "pageviews.parquet"))


def generate(seed: int = 0, days: float = 3, readers: int = 1000, articles_per_day: float = 115) -> Newsroom:
    """A reader makes about ten pageviews a day. The first articles are published before the first day."""
    if not (days * DAY_MS >= 1 and readers > 0 and articles_per_day > 0):
        raise UserError("a newsroom needs more than zero days, readers and articles")
    topics = load_topics()
    end_ms = START_MS + int(days * DAY_MS)
    pieces = publish(Random(f"desk {seed}"), topics, end_ms, articles_per_day)
    pageviews = read(Random(f"audience {seed}"), pieces, len(topics), readers, end_ms)
    hidden_topics = {piece.article.article_id: topics[piece.topic].name for piece in pieces}
    return Newsroom([piece.article for piece in pieces], pageviews, hidden_topics)


def _time_of(event: Article | Pageview) -> int:
    return event.timestamp_ms if isinstance(event, Pageview) else event.published_at_ms or 0


def _table(events: list[Article] | list[Pageview], fields: tuple[str, ...]) -> pa.Table:
    columns = {
        name.removesuffix("_ms"): pa.array(
            [getattr(event, name) for event in events], pa.timestamp("ms", "UTC") if name.endswith("_ms") else None
        )
        for name in fields
    }
    return pa.table({name: column for name, column in columns.items() if column.type != pa.null()})
