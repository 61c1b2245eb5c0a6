"""Batches of rows to valid articles, by the very rules of the topic."""

from collections.abc import Iterator

from messages.columns import InputSettings
from messages.errors import UserError
from messages.events import Article
from messages.parsing import Parser
from messages.times import AmbiguousDate, TimeReader
from messages.values import Rejected, is_missing
from replay.counts import EMPTY_ROW, TableCounts
from replay.reading.batch import Batch, python_values

REQUIRED = ("article_id",)


class ArticleChecker:
    def __init__(self, settings: InputSettings, counts: TableCounts) -> None:
        self._parser = Parser(settings)
        self._times = TimeReader(settings)
        self._counts = counts

    def check(self, batch: Batch) -> Iterator[tuple[Article, int | None]]:
        """Each article with the time that it was modified."""
        columns = {batch.names[field]: python_values(column) for field, column in batch.columns.items()}
        modified = batch.names.get("modified_at", "")
        for row in range(batch.size):
            fields = {name: values[row] for name, values in columns.items()}
            try:
                if all(map(is_missing, fields.values())):
                    raise Rejected(EMPTY_ROW)
                yield self._parser.article_from(fields), self._times.to_ms(fields.get(modified), modified)
            except AmbiguousDate as ambiguity:
                raise UserError(f"in {batch.path}, {ambiguity}") from None
            except Rejected as rejection:
                self._counts.skip(rejection.cause, 1, batch.examples([row]))
