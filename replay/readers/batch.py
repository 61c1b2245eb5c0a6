"""What every format is read into."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from replay.counts import printable

# An Arrow array, or a list where the values may be of mixed types.
Column = Any
Mask = npt.NDArray[np.bool_]
_EXAMPLE_CHARS = 400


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

    def filter(self, kept: Mask) -> Batch:
        columns = {
            field: list(compress(column, kept)) if isinstance(column, list) else column.filter(kept)
            for field, column in self.columns.items()
        }
        return Batch(self.path, int(kept.sum()), self.names, columns)

    def rows(self) -> Iterator[dict[str, Any]]:
        """As messages, under the site's names."""
        names = [self.names[field] for field in self.columns]
        return (
            dict(zip(names, cells, strict=True))
            for cells in zip(*map(python_values, self.columns.values()), strict=True)
        )


def as_array_if_uniform(column: Column) -> Column:
    if isinstance(column, list) and set(map(type, column)) - {NoneType} in ({str}, {int}, {float}, {bool}):
        with suppress(OverflowError, UnicodeError):
            return pa.array(column)
    return column


def distinct_values(column: Column) -> tuple[list[Any], npt.NDArray[np.integer]]:
    """Values, and the index of each row's among them. They may repeat where Arrow cannot compare them."""
    if not isinstance(column, list):
        with suppress(pa.ArrowNotImplementedError):
            encoded = column.dictionary_encode(null_encoding="encode")
            return python_values(encoded.dictionary), encoded.indices.fill_null(0).to_numpy()
    return python_values(column), np.arange(len(column))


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
