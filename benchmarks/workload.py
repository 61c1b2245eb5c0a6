"""The events that every system gets: a log, repeated for as long as a benchmark needs."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, cycle
from pathlib import Path

from msgspec.structs import replace

from messages.errors import UserError
from messages.events import Article, Impression, Pageview
from messages.parsing.settings import InputSettings
from ranking.state.clock import DAY_MS
from replay.log import open_log
from replay.newsroom import Newsroom

Input = Article | Pageview | Impression
_MOST_PAGEVIEWS = 400_000
_LAPS_OF_NEW_ARTICLES = 3  # later laps publish these again: memory that grows with the archive would hide a leak
_ARCHIVE_MS = 233 * DAY_MS


class Workload:
    def __init__(self, folder: Path, warm_up_pageviews: int, shows_pages: bool = False) -> None:
        files = [str(folder / "pageviews.parquet")], [str(folder / "articles.parquet")]
        with open_log(*files, InputSettings()) as log:
            self.events = take(chain.from_iterable(log.events()), _MOST_PAGEVIEWS)
        self.articles = articles_in(self.events)
        times_ms = [view.timestamp_ms for view in pageviews_in(self.events)]
        if len(times_ms) <= warm_up_pageviews or times_ms[-1] == times_ms[warm_up_pageviews - 1]:
            raise UserError(f"The log needs more than {warm_up_pageviews:,} pageviews")
        self.warm_until_ms = times_ms[warm_up_pageviews - 1]
        self.warm_up = take(iter(self.events), sum(time_ms <= self.warm_until_ms for time_ms in times_ms))
        self._warm_events = len(self.warm_up)
        self.warm_up = list(_with_pages(self.warm_up)) if shows_pages else self.warm_up
        self._lap_ms = times_ms[-1] - times_ms[0] + 1

    def after_warm_up(self) -> Iterator[Input]:
        """Endless. Each lap of the log is later and has readers of its own, so that no pageview comes twice."""
        yield from self.events[self._warm_events :]
        for lap in count(1):
            yield from (_renamed(event, lap, lap * self._lap_ms) for event in self.events)

    def archive(self, total: int) -> list[Input]:
        """Older articles that nobody reads any more, as many as make `total` with those of the warm-up."""
        patterns, start_ms = articles_in(self.warm_up), pageviews_in(self.warm_up)[0].timestamp_ms - _ARCHIVE_MS
        lacking = total - len(patterns)
        times_ms = (start_ms - 7 * DAY_MS + number * _ARCHIVE_MS // lacking for number in range(lacking))
        return [
            replace(pattern, article_id=f"old-{number}", published_at_ms=published_ms)
            for number, (pattern, published_ms) in enumerate(zip(cycle(patterns), times_ms))
        ]

    def first(self, pageviews: int) -> list[Input]:
        return take(chain(self.warm_up, self.after_warm_up()), pageviews)


class Present:
    """HTTP reads are judged at the present. So the warm-up ends now, and later events happen as they are sent."""

    def __init__(self, workload: Workload) -> None:
        self._shift_ms = time.time_ns() // 1_000_000 - workload.warm_until_ms

    def moved(self, event: Input) -> Input:
        now_ms = time.time_ns() // 1_000_000
        if not isinstance(event, Article):
            return replace(event, timestamp_ms=min(event.timestamp_ms + self._shift_ms, now_ms))
        return replace(
            event,
            published_at_ms=event.published_at_ms and min(event.published_at_ms + self._shift_ms, now_ms),
            expires_at_ms=event.expires_at_ms and event.expires_at_ms + self._shift_ms,
        )


def take(events: Iterator[Input], pageviews: int) -> list[Input]:
    """So many pageviews, and the articles that arrive among them."""
    taken = []
    for event in events:
        taken.append(event)
        pageviews -= isinstance(event, Pageview)
        if pageviews <= 0:
            break
    return taken


def pageviews_in(events: Iterable[Input]) -> list[Pageview]:
    return [event for event in events if isinstance(event, Pageview)]


def articles_in(events: Iterable[Input]) -> list[Article]:
    return [event for event in events if isinstance(event, Article)]


def as_file_options(events: list[Input], folder: Path) -> list[str | Path]:
    """Writes the events as a log, and returns the options that name it."""
    shown = [event for event in events if isinstance(event, Impression)]
    Newsroom(articles_in(events), pageviews_in(events), {}, shown).write(folder)
    names = "pageviews", "articles", *["impressions"] * bool(shown)
    return [part for name in names for part in (f"--{name}", folder / f"{name}.parquet")]


def _with_pages(events: list[Input]) -> Iterator[Input]:
    """Every third pageview comes from a page that also showed what was last read by others."""
    latest: deque[str] = deque(maxlen=12)
    for number, event in enumerate(events):
        if isinstance(event, Pageview):
            latest.append(event.article_id)
            if number % 3 == 0:
                yield Impression(str(number), event.user_id, event.timestamp_ms - 1, article_ids=(*sorted({*latest}),))
        yield event


def _renamed(event: Input, lap: int, shift_ms: int) -> Input:
    article_id = f"{event.article_id}~{lap % _LAPS_OF_NEW_ARTICLES}"
    if isinstance(event, Pageview):
        timestamp_ms = event.timestamp_ms + shift_ms
        return replace(event, user_id=f"{event.user_id}~{lap}", article_id=article_id, timestamp_ms=timestamp_ms)
    return replace(
        event,
        article_id=article_id,
        published_at_ms=event.published_at_ms and event.published_at_ms + shift_ms,
        expires_at_ms=event.expires_at_ms and event.expires_at_ms + shift_ms,
    )
