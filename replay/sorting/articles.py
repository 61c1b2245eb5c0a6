"""A log's articles in the order of their arrival."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import groupby
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from messages.events import Article
from messages.parsing.times import EARLIEST_MS, LATEST_MS
from replay.counts import REPEATED_ROW, LogCounts, printable
from replay.sorting.external import sort_tables
from replay.sorting.pageviews import SortPosition
from replay.sorting.spool import Spool

REPLACED = "a later row has the same article id"
AFTER_ALL_PAGEVIEWS = SortPosition(LATEST_MS)

_SCHEMA = pa.schema({"order": pa.int64(), "article": pa.binary()})
_decode = msgspec.msgpack.Decoder(Article).decode


class _Version(NamedTuple):
    """All that is held in memory of one row."""

    article_id: str
    modified_ms: int
    row: int
    published_ms: int | None
    digest: int


class SortedArticles:
    """Articles are read first, so that a fault in them shows early, and arranged once the pageviews are known."""

    def __init__(self, batches: Iterable[Iterable[tuple[Article, int | None]]], counts: LogCounts) -> None:
        self._counts = counts
        self._versions: list[_Version] = []
        self._places: list[SortPosition] = []
        self._spool = Spool(_SCHEMA, map(self._note, batches))
        counts.articles.accepted = len(self._versions)

    def arrange(self, first_reads: Mapping[str, SortPosition]) -> None:
        self._versions.sort()
        arrivals = sorted(self._arrivals(first_reads))
        self._places = [place for place, _, _ in arrivals]
        order_of_row = np.full(len(self._versions), -1)
        order_of_row[[row for _, _, row in arrivals]] = np.arange(len(arrivals))
        self._counts.articles.accepted = len(arrivals)
        self._counts.articles_without_record = len(first_reads.keys() - {v.article_id for v in self._versions})
        self._versions = []

        def renumber(table: pa.Table) -> pa.Table:
            order = order_of_row[table["order"].to_numpy()]
            return pa.table([order, table["article"]], schema=_SCHEMA).filter(order >= 0)

        with closing(self._spool) as as_read:
            self._spool = Spool(_SCHEMA, sort_tables(map(renumber, as_read.tables()), "order"))

    def arrivals(self) -> Iterator[tuple[SortPosition, Article]]:
        """Each article, with the place in the pageviews that it comes before."""
        return zip(self._places, self.each(), strict=True)

    def each(self) -> Iterator[Article]:
        return (_decode(packed) for table in self._spool.tables() for packed in table["article"].to_pylist())

    def close(self) -> None:
        self._spool.close()

    def _note(self, articles: Iterable[tuple[Article, int | None]]) -> pa.Table:
        start = len(self._versions)
        packed = []
        for row, (article, modified_ms) in enumerate(articles, start):
            packed.append(msgspec.msgpack.encode(article))
            modified_ms = EARLIEST_MS if modified_ms is None else modified_ms
            digest = xxhash.xxh3_64_intdigest(packed[-1])
            self._versions.append(_Version(article.article_id, modified_ms, row, article.published_at_ms, digest))
        return pa.table([np.arange(start, len(self._versions)), packed], schema=_SCHEMA)

    def _arrivals(self, first_reads: Mapping[str, SortPosition]) -> Iterator[tuple[SortPosition, int, int]]:
        """(place, version number, row). An edit arrives when it was made, so that no list sees it early."""
        for article_id, versions in groupby(self._versions, lambda version: version.article_id):
            first, *edits = self._distinct(versions)
            if first.published_ms is None:
                self._counts.articles_without_publish_time += 1
                place = first_reads.get(article_id, AFTER_ALL_PAGEVIEWS)
            else:
                place = SortPosition(first.published_ms)
            yield place, 0, first.row
            for number, edit in enumerate(edits, 1):
                yield max(place, SortPosition(edit.modified_ms)), number, edit.row

    def _distinct(self, versions: Iterable[_Version]) -> list[_Version]:
        kept: list[_Version] = []
        for version in versions:
            if kept and version.digest == kept[-1].digest:
                reason = REPEATED_ROW
            elif kept and version.modified_ms == kept[-1].modified_ms:
                reason, kept[-1] = REPLACED, version
            else:
                kept.append(version)
                continue
            self._counts.articles.skip(reason, 1, [printable(f"article_id={version.article_id}")])
        return kept
