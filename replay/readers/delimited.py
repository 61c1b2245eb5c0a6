"""CSV and TSV files. Every cell is read as text, so that `042` stays apart from `42`."""

import codecs
import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from messages.errors import UserError
from replay.counts import EMPTY_ROW, REPEATED_HEADER
from replay.readers.batch import Batch, Wanted, python_values

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_HEADER_WITHIN_BYTES = 100_000
_BLOCK_BYTES = 4 << 20  # also the longest row
_NULLS = ["", "NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "None", "<NA>"]
_ID_FIELDS = ("user_id", "article_id", "publisher_id", "portal_id", "category", "recommendation_id")
_AS_FLOAT = r"^-?\d+[.,]0$"


class _Header(NamedTuple):
    names: list[str]
    delimiter: str
    end: int


def read_delimited(path: Path, open_text: Callable[[], pa.NativeFile], wanted: Wanted) -> Iterator[Batch]:
    with open_text() as stream:
        start = stream.read(_HEADER_WITHIN_BYTES)
    header = _find_header(start, wanted)
    names = wanted.match(path, header.names, hint=", or set --encoding if the file is not UTF-8")
    if not start[header.end :].strip():
        return
    positions = {field: str(header.names.index(name)) for field, name in names.items()}

    last, may_have_open_quote = str(len(header.names) - 1), False

    def skip_ragged(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal may_have_open_quote
        may_have_open_quote |= "\n" in row.text
        wanted.skip_unreadable(path, _why_ragged(row), row.text)
        return "skip"

    with open_text() as stream:
        stream.read(header.end)
        for rows in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(header.names)))), block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, newlines_in_values=True, invalid_row_handler=skip_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys([*positions.values(), last], pa.string()),
                include_columns=list(dict.fromkeys([*positions.values(), last])),
            ),
        ):
            # In the last column, a quote that is not closed swallows the rows after it and leaves nothing ragged.
            if pc.match_substring(rows[last], "\n").true_count:
                _refuse_swallowed_rows(path, rows, header, names)
                may_have_open_quote = True
            columns = {field: _tidy(rows[position]) for field, position in positions.items()}
            key = wanted.required[0]
            is_header = pc.equal(columns[key], names[key]).fill_null(False)
            for _ in range(is_header.true_count):
                wanted.skip_unreadable(path, REPEATED_HEADER, header.delimiter.join(header.names))
            if is_header.true_count:
                columns = {field: column.filter(pc.invert(is_header)) for field, column in columns.items()}
            columns |= {field: _without_decimal_zero(columns[field]) for field in _ID_FIELDS if field in columns}
            yield Batch(path, len(columns[key]), names, columns)
    if may_have_open_quote:
        _refuse_open_quote(path, open_text, header)


def _find_header(start: bytes, wanted: Wanted) -> _Header:
    """The line and delimiter that name the most known columns. A title may stand above it."""
    candidates = [_Header([], ",", 0)]
    end = 0
    for line in start.splitlines(keepends=True)[:_HEADER_WITHIN_LINES]:
        end += len(line)
        text = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip("\r\n")
        for delimiter in _DELIMITERS:
            names = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            candidates.append(_Header([name.strip() for name in names], delimiter, end))

    def likelihood(header: _Header) -> tuple[int, int]:
        known = len(wanted.columns.match(header.names))
        return known, 0 if known else sum(map(bool, header.names))

    return max(candidates, key=likelihood)


def _why_ragged(row: pyarrow.csv.InvalidRow) -> str:
    if not row.text.strip(_DELIMITERS + " "):
        return EMPTY_ROW
    reason = f"the row has {'fewer' if row.actual_columns < row.expected_columns else 'more'} fields than the header"
    return f"{reason} and runs over several lines, so a quote may be left open" if "\n" in row.text else reason


def _refuse_swallowed_rows(path: Path, rows: pa.RecordBatch, header: _Header, names: dict[str, str]) -> None:
    """Only in short fields, as a line of prose may look like a row."""
    short_fields = [name for field, name in names.items() if field not in ("teaser", "body")]
    if header.names[-1] not in short_fields:
        return
    last = len(header.names) - 1
    cell = f"[^\n{header.delimiter}]*"
    swallowing = pc.match_substring_regex(rows[str(last)], f"\n({cell}[{header.delimiter}]){{{last}}}{cell}\n")
    if swallowing.true_count:
        text = python_values(rows[str(last)].filter(swallowing)[:1])[0][:40]
        raise UserError(f"in {path}, a quote is left open in the column {header.names[-1]}, before {text!r}")


def _refuse_open_quote(path: Path, open_text: Callable[[], pa.NativeFile], header: _Header) -> None:
    """An open quote runs on to the end of the file, or to a quote that no delimiter follows."""
    csv.field_size_limit(2 * _BLOCK_BYTES)
    with open_text() as stream:
        above = len(stream.read(header.end).splitlines())
        rows = csv.reader(io.TextIOWrapper(stream, "utf-8", newline=""), delimiter=header.delimiter, strict=True)
        while True:
            line = rows.line_num + 1
            try:
                if next(rows, None) is None:
                    return
            except csv.Error:
                if rows.line_num > line:
                    raise UserError(f"in {path}, a quote is left open in the row on line {above + line}") from None


def _tidy(cells: pa.Array) -> pa.Array:
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(_NULLS)), None, cells)


def _without_decimal_zero(ids: pa.Array) -> pa.Array:
    """pandas writes a whole column of integers as `42.0` once it has a gap."""
    if not pc.all(pc.ends_with(ids, "0")).as_py() or not pc.all(pc.match_substring_regex(ids, _AS_FLOAT)).as_py():
        return ids
    return pc.utf8_slice_codeunits(ids, 0, -2)
