"""A publisher's log files as one stream of events in time order."""

import heapq
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count
from operator import itemgetter
from typing import Self

from messages.events import Article, LogEvent
from messages.parsing.settings import InputSettings
from messages.parsing.times import parse_time
from replay.counts import LogCounts
from replay.inferred_articles import with_inferred_articles
from replay.pages import Pages
from replay.readers.activity import read_conversions, read_impressions
from replay.readers.articles import ArticleChecker
from replay.readers.files import FilesOrTable, find_parts
from replay.readers.formats import read_files
from replay.readers.pageviews import PageviewChecker
from replay.sorting.activity import SortedActivity
from replay.sorting.articles import SortedArticles
from replay.sorting.pageviews import SortedPageviews, SortPosition

__all__ = ["Log", "open_log", "parse_time"]

_ARRIVALS_A_CHUNK = 500


class Log:
    def __init__(
        self,
        pageviews: SortedPageviews,
        articles: SortedArticles,
        activity: SortedActivity,
        pages: Pages,
        counts: LogCounts,
    ) -> None:
        self._pageviews = pageviews
        self._articles = articles
        self._activity = activity
        self.pages = pages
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

    def events_to_learn_from(self) -> Iterator[list[LogEvent]]:
        """The same, with articles made up from the pageviews if none were given. A service must not get those."""
        return self.events() if self.pages.has_articles else with_inferred_articles(self.events())

    def articles(self) -> Iterator[Article]:
        return self._articles.each()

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
    counts, wall_ms = LogCounts(), time.time_ns() // 1_000_000
    pageview_files, not_pageviews = find_parts(pageviews)
    article_files, not_articles = find_parts(articles)
    counts.pageviews.ignored_files = list(map(str, not_pageviews))
    counts.articles.ignored_files = list(map(str, not_articles))
    files = sum(len(own) for own in (pageview_files, article_files) if isinstance(own, list))
    files_read = count(1)

    def on_file_read() -> None:
        on_progress(next(files_read), files)

    with ExitStack() as on_failure:
        checker = ArticleChecker(settings, wall_ms, counts.articles)
        rows = read_files(article_files, checker.wanted, settings, on_file_read)
        sorted_articles = on_failure.enter_context(closing(SortedArticles(map(checker.check, rows), counts)))
        checker.finish()
        batches = chain(
            read_impressions(impressions, settings, counts.impressions),
            read_conversions(conversions, settings, counts.conversions),
        )
        activity = on_failure.enter_context(closing(SortedActivity(batches)))
        pages = Pages(sorted_articles.each if counts.articles.files else None)
        view_checker = PageviewChecker(settings, pages, wall_ms, counts.pageviews)
        rows = read_files(pageview_files, view_checker.wanted, settings, on_file_read)
        sorted_pageviews = on_failure.enter_context(closing(SortedPageviews(map(view_checker.check, rows), counts)))
        view_checker.finish()
        sorted_articles.arrange(sorted_pageviews.first_reads)
        sorted_pageviews.first_reads.clear()
        on_failure.pop_all()
    return Log(sorted_pageviews, sorted_articles, activity, pages, counts)
