"""Batches of rows to valid articles, by the rules of the topic."""

from collections.abc import Callable, Iterator

from messages.errors import UserError
from messages.events import Article
from messages.parsing.columns import InputSettings
from messages.parsing.parser import Parser, TooLarge
from messages.parsing.times import AmbiguousDate, TimeReader
from messages.parsing.values import Rejected, is_missing, to_flag, to_labels, to_names, to_share
from replay.counts import EMPTY_ROW, TableCounts
from replay.readers.batch import Batch, python_values

REQUIRED = ("article_id",)


class ArticleChecker:
    """A file cannot be sent again as a message can, so an article is kept if only a dispensable value is at fault."""

    def __init__(self, settings: InputSettings, counts: TableCounts) -> None:
        self._parser = Parser(settings)
        self._times = TimeReader(settings)
        self._counts = counts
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
        columns = {batch.names[field]: python_values(column) for field, column in batch.columns.items()}
        for row in range(batch.size):
            try:
                yield self._check_row(batch, row, {name: values[row] for name, values in columns.items()})
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                self._counts.skip(rejection.cause, 1, batch.examples([row]))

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
