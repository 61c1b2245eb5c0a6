"""CSV and TSV files. Every cell is read as text, so that `042` stays apart from `42`."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from messages.errors import UserError
from messages.parsing.columns import Match
from replay.counts import EMPTY_ROW, REPEATED_HEADER
from replay.readers.batch import Batch, python_values
from replay.readers.files import Part
from replay.readers.headers import DELIMITERS, Header, find_header
from replay.readers.wanted import Wanted

_BLOCK_BYTES = 4 << 20  # also the longest row
_NULLS = ["", "NULL", "null", "\\N", "\\\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "None", "<NA>"]
_ID_FIELDS = ("user_id", "article_id", "publisher_id", "portal_id", "category", "recommendation_id")
_AS_FLOAT = r"^-?\d+[.,]0$"
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"


def read_delimited(text: Part, wanted: Wanted) -> Iterator[Batch]:
    """`text` opens as UTF-8."""
    path, header = text.path, find_header(text, wanted)
    selection = wanted.select(text, header.names)
    if not _has_rows(text, header):
        return
    positions = {name: str(header.names.index(name)) for name in selection.columns}
    last, may_have_open_quote = str(len(header.names) - 1), False

    def skip_ragged(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal may_have_open_quote
        may_have_open_quote |= "\n" in row.text
        wanted.skip_unreadable(path, _why_ragged(row), row.text)
        return "skip"

    with text.open() as stream:
        stream.read(header.end)
        for rows in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(header.names)))), block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                quote_char=header.has_quoting and '"',
                newlines_in_values=True,
                invalid_row_handler=skip_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys([*positions.values(), last], pa.string()),
                include_columns=list(dict.fromkeys([*positions.values(), last])),
            ),
        ):
            # In the last column, a quote that is not closed swallows the rows after it and leaves nothing ragged.
            if pc.match_substring(rows[last], "\n").true_count:
                _refuse_swallowed_rows(path, rows, header, selection.match)
                may_have_open_quote = True
            cells = pa.record_batch({name: _tidy(rows[position]) for name, position in positions.items()})
            is_header = pc.equal(cells[0], cells.column_names[0]).fill_null(False)
            for _ in range(is_header.true_count):
                wanted.skip_unreadable(path, REPEATED_HEADER, header.delimiter.join(header.names))
            cells = cells.filter(pc.invert(is_header)) if is_header.true_count else cells
            yield _with_whole_ids(selection.batch(cells.num_rows, cells.column))
    if may_have_open_quote:
        _refuse_open_quote(text, header)


def _has_rows(text: Part, header: Header) -> bool:
    """It decodes them all up front, because a wrong encoding would otherwise cost just the rows with an umlaut."""
    with text.open() as stream:
        stream.read(header.end)
        rows = io.TextIOWrapper(stream, "utf-8", newline="")
        return any([not block.isspace() for block in iter(lambda: rows.read(1 << 20), "")])  # noqa: C419 - all of them


def _why_ragged(row: pyarrow.csv.InvalidRow) -> str:
    if not row.text.strip(DELIMITERS + " "):
        return EMPTY_ROW
    reason = f"the row has {'fewer' if row.actual_columns < row.expected_columns else 'more'} fields than the header"
    return f"{reason} and runs over several lines, so a quote may be left open" if "\n" in row.text else reason


def _refuse_swallowed_rows(path: Path, rows: pa.RecordBatch, header: Header, match: Match) -> None:
    """Only in short fields, as a line of prose may look like a row."""
    short_fields = [places[0].name for field, places in match.items() if field not in ("teaser", "body")]
    if header.names[-1] not in short_fields:
        return
    last = len(header.names) - 1
    cell = f"[^\n{header.delimiter}]*"
    swallowing = pc.match_substring_regex(rows[str(last)], f"\n({cell}[{header.delimiter}]){{{last}}}{cell}\n")
    if swallowing.true_count:
        text = python_values(rows[str(last)].filter(swallowing)[:1])[0][:40]
        raise UserError(f"in {path}, a quote is left open in the column {header.names[-1]}, before {text!r}")


def _refuse_open_quote(text: Part, header: Header) -> None:
    """An open quote runs on to the end of the file, or to a quote that no delimiter follows."""
    csv.field_size_limit(2 * _BLOCK_BYTES)
    with text.open() as stream:
        above = len(stream.read(header.end).splitlines())
        rows = csv.reader(io.TextIOWrapper(stream, "utf-8", newline=""), delimiter=header.delimiter, strict=True)
        while True:
            line = rows.line_num + 1
            try:
                if next(rows, None) is None:
                    return
            except csv.Error:
                if rows.line_num > line:
                    raise UserError(f"in {text.path}, a quote is left open in the row on line {above + line}") from None


def _tidy(cells: pa.Array) -> pa.Array:
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(_NULLS)), None, cells)


def _with_whole_ids(batch: Batch) -> Batch:
    """pandas writes a whole column of integers as `42.0` once it has a gap, and a spreadsheet rounds long ones."""
    for field in _ID_FIELDS:
        if not isinstance(ids := batch.columns.get(field), pa.StringArray):
            continue
        if pc.all(pc.ends_with(ids, "0")).as_py() and pc.all(pc.match_substring_regex(ids, _AS_FLOAT)).as_py():
            batch.columns[field] = pc.utf8_slice_codeunits(ids, 0, -2)
        elif rounded := ids.filter(pc.match_substring_regex(ids, _ROUNDED))[:1]:
            raise UserError(
                f"in {batch.path}, a spreadsheet has rounded the ids in {batch.names[field]}, such as {rounded[0]}: "
                "export them as text"
            )
    return batch
