"""A publisher's log files as one stream of events in time order."""

import heapq
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count
from operator import itemgetter
from pathlib import Path
from typing import Self

import pyarrow as pa

from messages.events import Article, LogEvent
from messages.parsing.columns import ARTICLE_FIELDS, PAGEVIEW_FIELDS, Columns, InputSettings
from messages.parsing.times import parse_time
from replay.counts import LogCounts
from replay.readers import articles as article_rows
from replay.readers import pageviews as pageview_rows
from replay.readers.activity import read_conversions, read_impressions
from replay.readers.batch import Wanted
from replay.readers.files import FilesOrTable, find_parts
from replay.readers.formats import check_usable, read_files
from replay.sorting.activity import SortedActivity
from replay.sorting.articles import SortedArticles
from replay.sorting.pageviews import SortedPageviews, SortPosition

__all__ = ["Log", "open_log", "parse_time"]

_ARRIVALS_A_CHUNK = 500


class Log:
    def __init__(
        self, pageviews: SortedPageviews, articles: SortedArticles, activity: SortedActivity, counts: LogCounts
    ) -> None:
        self._pageviews = pageviews
        self._articles = articles
        self._activity = activity
        self.counts = counts
        self.pageview_count = counts.pageviews.accepted
        self.article_count = counts.articles.accepted
        self.event_count = sum(
            of.accepted for of in (counts.pageviews, counts.articles, counts.impressions, counts.conversions)
        )

    def events(self) -> Iterator[list[LogEvent]]:
        """The whole log from its start, in chunks that are never empty."""
        arrivals: Iterator[tuple[SortPosition, LogEvent]]
        arrivals = iter(heapq.merge(self._activity.arrivals(), self._articles.arrivals(), key=itemgetter(0)))
        arrival = next(arrivals, None)
        chunk: list[LogEvent] = []
        held = passed = 0
        for pageviews in self._pageviews.chunks():
            start = 0
            while arrival is not None:
                (timestamp_ms, number), event = arrival
                if number >= 0:
                    end = number - passed
                else:
                    end = bisect_left(pageviews, timestamp_ms, start, key=lambda pageview: pageview.timestamp_ms)
                if end >= len(pageviews):
                    break
                chunk += (*pageviews[start:end], event)
                start, arrival, held = end, next(arrivals, None), held + 1
                if held == _ARRIVALS_A_CHUNK:
                    yield chunk
                    chunk, held = [], 0
            yield chunk + pageviews[start:]
            chunk, held, passed = [], 0, passed + len(pageviews)
        while arrival is not None:
            chunk.append(arrival[1])
            arrival = next(arrivals, None)
            if arrival is None or len(chunk) == _ARRIVALS_A_CHUNK:
                yield chunk
                chunk = []

    def articles(self) -> Iterator[Article]:
        return (article for _, article in self._articles.arrivals())

    def close(self) -> None:
        self._pageviews.close()
        self._articles.close()
        self._activity.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_log(
    pageviews: FilesOrTable,
    articles: FilesOrTable,
    settings: InputSettings,
    on_progress: Callable[[int, int], None] = lambda files_read, files: None,
    impressions: FilesOrTable = (),
    conversions: FilesOrTable = (),
) -> Log:
    """Reads, checks and sorts everything, so that faults and counts are known before the first event goes out."""
    counts = LogCounts()
    pageview_files, not_pageviews = find_parts(pageviews)
    article_files, not_articles = find_parts(articles)
    counts.pageviews.ignored_files = list(map(str, not_pageviews))
    counts.articles.ignored_files = list(map(str, not_articles))
    files, files_read = pageview_files + article_files, count(1)

    def on_file_read() -> None:
        on_progress(next(files_read), len(files))

    with ExitStack() as on_failure:
        sorted_articles = _read_articles(article_files, settings, counts, on_file_read, on_failure)
        batches = chain(
            read_impressions(impressions, settings, counts.impressions),
            read_conversions(conversions, settings, counts.conversions),
        )
        activity = on_failure.enter_context(closing(SortedActivity(batches)))
        sorted_pageviews = _read_pageviews(pageview_files, settings, counts, on_file_read, on_failure)
        sorted_articles.arrange(sorted_pageviews.first_reads)
        sorted_pageviews.first_reads.clear()
        on_failure.pop_all()
    return Log(sorted_pageviews, sorted_articles, activity, counts)


def _read_articles(
    files: list[Path | pa.Table],
    settings: InputSettings,
    counts: LogCounts,
    on_file_read: Callable[[], None],
    stack: ExitStack,
) -> SortedArticles:
    columns = Columns(ARTICLE_FIELDS, settings.article_columns)
    wanted = Wanted("article", columns, article_rows.REQUIRED, counts.articles)
    checker = article_rows.ArticleChecker(settings, counts.articles)
    batches = map(checker.check, read_files(files, wanted, settings, on_file_read))
    articles = stack.enter_context(closing(SortedArticles(batches, counts)))
    check_usable(wanted)
    return articles


def _read_pageviews(
    files: list[Path | pa.Table],
    settings: InputSettings,
    counts: LogCounts,
    on_file_read: Callable[[], None],
    stack: ExitStack,
) -> SortedPageviews:
    columns = Columns(PAGEVIEW_FIELDS, settings.pageview_columns)
    wanted = Wanted("pageview", columns, pageview_rows.REQUIRED, counts.pageviews)
    checker = pageview_rows.PageviewChecker(settings, time.time_ns() // 1_000_000, counts.pageviews)
    tables = map(checker.check, read_files(files, wanted, settings, on_file_read))
    pageviews = stack.enter_context(closing(SortedPageviews(tables, counts)))
    check_usable(wanted)
    return pageviews
