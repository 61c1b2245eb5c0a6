"""What every format is read into."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from messages.errors import UserError
from messages.parsing.columns import Columns
from replay.counts import TableCounts

# An Arrow array, or a list where the values may be of mixed types.
Column = Any
_EXAMPLE_CHARS = 400


@dataclass(frozen=True)
class Wanted:
    """The kind of table that is being read, and where to count what is found."""

    kind: str
    columns: Columns
    required: tuple[str, ...]
    counts: TableCounts

    def match(self, path: Path, names: list[str], hint: str = "") -> dict[str, str]:
        matches = self.columns.match(names)
        if missing := [field for field in self.required if field not in matches]:
            field = missing[0]
            mapping = (
                f"--{self.kind}-column " if self.kind in ("pageview", "article") else f"input.{self.kind}_columns."
            )
            raise UserError(
                f"{path} has no column {self.columns.mapping.get(field, field)}. "
                f"Its columns are {printable(', '.join(names))[:400]}. "
                f"Name the right one with {mapping}{field}=NAME{hint}"
            )
        for name in matches.values():
            if names.count(name) > 1:
                raise UserError(f"{path} has more than one column named {name}: rename or remove the others")
        self.counts.note_columns(names, matches)
        return matches

    def skip_unreadable(self, path: Path, reason: str, text: str) -> None:
        self.counts.rows += 1
        self.counts.skip(reason, 1, [example(path, text)])


@dataclass(frozen=True)
class Batch:
    """Rows of one file, unchecked. Both dictionaries go by our field names."""

    path: Path
    size: int
    names: dict[str, str]
    columns: dict[str, Column]

    def examples(self, rows: Iterable[int]) -> Iterator[str]:
        for row in rows:
            cells = (f"{self.names[field]}={_cell(column, row)}" for field, column in self.columns.items())
            yield example(self.path, ", ".join(cells))


def python_values(column: Column) -> list[Any]:
    """Text that is not UTF-8 stays bytes and a time beyond Python's range becomes text, for the rules to reject."""
    if isinstance(column, list):
        return column
    try:
        return list(column.to_pylist())
    except ValueError, OverflowError:
        return [_python_value(scalar) for scalar in column]


def _python_value(scalar: pa.Scalar) -> object:
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        return error.object
    except ValueError, OverflowError:
        return f"{scalar.value} as {scalar.type}"


def _cell(column: Column, row: int) -> str:
    (value,) = python_values(column[row : row + 1])
    if isinstance(value, list | dict):
        return "[...]"
    return "" if value is None else str(value)[:40]


def example(path: Path, text: str) -> str:
    return printable(f"{path.name}: {text[:_EXAMPLE_CHARS]}")


def printable(text: str) -> str:
    """Control characters are escaped, so that a row stays on its line and cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
