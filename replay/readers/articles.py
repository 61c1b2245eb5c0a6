"""Batches of rows to valid articles, by the rules of the topic."""

from collections.abc import Callable, Iterator

import numpy as np

from messages.errors import UserError
from messages.events import Article
from messages.parsing.columns import ARTICLE_FIELDS, Columns
from messages.parsing.parser import Parser, TooLarge
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from messages.parsing.values import Rejected, is_missing, to_flag, to_labels, to_names, to_share
from messages.parsing.written_times import AmbiguousDate
from replay.counts import EMPTY_ROW, TableCounts
from replay.readers.absurd_times import YEAR_MS, AbsurdTimes
from replay.readers.batch import Batch
from replay.readers.wanted import Wanted


class ArticleChecker:
    """A file cannot be sent again as a message can, so an article is kept if only a dispensable value is at fault."""

    def __init__(self, settings: InputSettings, wall_ms: int, counts: TableCounts) -> None:
        self._parser = Parser(settings)
        self._times = TimeReader(settings)
        self._counts = counts
        self._plausible_until_ms = wall_ms + YEAR_MS
        self._absurd = AbsurdTimes()
        self.wanted = Wanted("article", Columns(ARTICLE_FIELDS, settings.article_columns), ("article_id",), counts)
        self._dispensable: dict[str, Callable[[object, str], object]] = {
            "category": to_names,
            "is_paywalled": to_flag,
            "authors": to_labels,
            "tags": to_labels,
            "is_live": to_flag,
            "news_value": to_share,
            "modified_at": self._times.to_ms,
        }

    def check(self, batch: Batch) -> Iterator[tuple[Article, int | None]]:
        """Each article with the time that it was modified."""
        published_ms = np.zeros(batch.size, np.int64)
        for row, cells in enumerate(batch.rows()):
            try:
                article, modified_ms = self._check_row(batch, row, cells)
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                self._counts.skip(rejection.cause, 1, batch.examples([row]))
            else:
                published_ms[row] = article.published_at_ms or 0
                yield article, modified_ms
        self._absurd.note(batch, "published_at", published_ms, published_ms > self._plausible_until_ms)

    def finish(self) -> None:
        self._absurd.refuse_if_most()
        self.wanted.check_usable()

    def _check_row(self, batch: Batch, row: int, cells: dict[str, object]) -> tuple[Article, int | None]:
        if all(map(is_missing, cells.values())):
            raise Rejected(EMPTY_ROW)
        faults = []
        for field, convert in self._dispensable.items():
            name = batch.names.get(field, "")
            try:
                convert(cells.get(name), name)
            except AmbiguousDate:
                raise
            except Rejected as rejection:
                faults.append(rejection.cause)
                cells[name] = None
        try:
            article = self._parser.article_from(cells)
        except TooLarge as excess:
            faults.append(f"{excess.cause}, so its body is left out")
            article = self._parser.article_from(cells | {batch.names.get("body", ""): None})
        for fault in faults:
            self._counts.ignore_values(fault, 1, batch.examples([row]))
        modified = batch.names.get("modified_at", "")
        return article, self._times.to_ms(cells.get(modified), modified)
