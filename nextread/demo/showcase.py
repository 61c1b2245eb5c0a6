"""The demo's view of a list: its titles, beside what the reader had read."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any

import orjson
from rich import box
from rich.table import Table

from messages.events import Pageview
from messages.parsing.times import format_time
from replay.newsroom import Newsroom
from streams.kafka.clients import KafkaSettings
from streams.kafka.offsets import Offsets
from streams.kafka.reading import read_between, value_of

_LISTS_PER_PARTITION = 20
_READS_SHOWN = 10


class Showcase:
    def __init__(self, kafka: KafkaSettings, newsroom: Newsroom) -> None:
        self._kafka = kafka
        self._titles = {article.article_id: article.title or "" for article in newsroom.articles}
        self._pageviews: defaultdict[str, list[Pageview]] = defaultdict(list)
        for view in newsroom.pageviews:
            self._pageviews[view.user_id].append(view)

    def latest(self, heading: str) -> Table:
        """Of the last lists on the topic, the one whose reader has read most."""
        message = max(self._last_lists(), key=lambda message: len(self._reads_before(message)))
        model = f", model {message['model_version']}" if message["model_version"] else ""
        title = (
            f"{heading}: {message['user_id']} at {format_time(message['timestamp_ms'])} ({message['strategy']}{model})"
        )
        table = Table(
            "Had read, latest first", "Should read next", title=f"\n{title}", title_justify="left", box=box.SIMPLE_HEAD
        )
        read = [self._titles[article_id] for article_id in self._reads_before(message)[::-1][:_READS_SHOWN]]
        listed = [f"{place:2}. {self._titles[item['article_id']]}" for place, item in enumerate(message["items"], 1)]
        for row in zip_longest(read, listed, fillvalue=""):
            table.add_row(*row)
        return table

    def _reads_before(self, message: dict[str, Any]) -> list[str]:
        views = self._pageviews[message["user_id"]]
        return [view.article_id for view in views if view.timestamp_ms <= message["timestamp_ms"]]

    def _last_lists(self) -> list[dict[str, Any]]:
        ends = Offsets(self._kafka, self._kafka.topics.recommendations).ends()
        starts = {at: max(end - _LISTS_PER_PARTITION, 0) for at, end in ends.items()}
        return [orjson.loads(value_of(m)) for messages in read_between(self._kafka, starts, ends) for m in messages]
