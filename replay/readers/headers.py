"""Where the rows of a CSV or TSV file begin, what divides them, and what their columns are called."""

import codecs
import csv
import re
from typing import NamedTuple

from messages.parsing.columns import is_position
from messages.parsing.trackers import TRACKERS
from replay.readers.files import Part
from replay.readers.wanted import Misfit, Wanted

DELIMITERS = ",;\t|\x01"  # the last is Hive's and Athena's
_WITHIN_LINES = 50
_WITHIN_BYTES = 100_000
_DATA = re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d|\d{8}|://")  # what no column is called


class NoHeader(Misfit):
    pass


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    end: int
    has_quoting: bool = True


def find_header(text: Part, wanted: Wanted) -> Header:
    """The line and delimiter that name the most known columns. A title may stand above it."""
    with text.open() as stream:
        lines = stream.read(_WITHIN_BYTES).splitlines(keepends=True)[:_WITHIN_LINES]
    candidates, end = [], 0
    for line in lines:
        end += len(line)
        candidates += [Header(_cells(line, delimiter), delimiter, end) for delimiter in DELIMITERS]

    def likelihood(header: Header) -> tuple[int, int]:
        known = len(wanted.columns.match(header.names))
        return known, 0 if known else sum(map(bool, header.names))

    header = max(candidates, key=likelihood)
    if not wanted.lacks(wanted.columns.match([*header.names, *text.folder_columns()])):
        return header
    return _without_header(text, list(filter(bytes.strip, lines)) or lines, header, wanted) or header


def _without_header(text: Part, lines: list[bytes], likeliest: Header, wanted: Wanted) -> Header | None:
    typical = sorted(lines, key=len)[len(lines) // 2]
    tabs = typical.count(b"\t")
    if wanted.header and tabs == len(wanted.header) - 1:
        return Header(list(wanted.header), "\t", 0, has_quoting=False)
    # Text may hold commas, but no tab.
    delimiter = max(DELIMITERS, key=lambda own: (own < " " and own.encode() in typical, len(_cells(typical, own))))
    if any(map(is_position, wanted.columns.mapping.values())):
        return Header([f"#{number + 1}" for number in range(len(_cells(typical, delimiter)))], delimiter, 0)
    if tracker := next((name for name, own in TRACKERS.items() if tabs == len(own.header) - 1), None):
        raise NoHeader(f"{text.path} has no header, and looks like a tracker's events: try --tracker {tracker}")
    first = _cells(lines[0], delimiter)
    if len(first) > 2 and any(map(_DATA.search, first)) and not wanted.columns.match(likeliest.names):
        positions = " ".join(f"--{wanted.kind}-column {field}=#{n}" for n, field in enumerate(wanted.required, 1))
        raise NoHeader(f"{text.path} has no header: give the columns' positions, such as {positions}")
    return None


def _cells(line: bytes, delimiter: str) -> list[str]:
    text = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip("\r\n")
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
