"""JSON Lines and JSON arrays. Types may differ from row to row, as on a topic, so each is decoded by itself."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import pyarrow as pa

from messages.errors import UserError
from messages.parsing.envelopes import MAX_MESSAGE_BYTES, decode_object, fields_in
from messages.parsing.paths import paths_in
from messages.parsing.values import Rejected
from replay.readers.batch import Batch
from replay.readers.files import Part
from replay.readers.wanted import Selection, Wanted

type Rows = list[dict[str, Any]]

_BLOCK_BYTES = 4 << 20
_MOST_RUNS = 50
_ROWS_LOOKED_INTO = 50  # of each block, for nested fields that are not used
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff]*(?:\[(?=\s*[{\]])\s*)?(?:\]\s*$)?")


def read_json(part: Part, text: pa.NativeFile, is_by_line: bool, wanted: Wanted) -> Iterator[Batch]:
    keys: dict[str, None] = {}
    for rows in filter(None, (_lines if is_by_line else _document)(part, io.BufferedReader(text), wanted)):
        own_keys = dict.fromkeys(chain.from_iterable(rows))
        first_keys = set(chain.from_iterable(rows[:_ROWS_LOOKED_INTO]))
        nested = dict.fromkeys(chain.from_iterable(map(paths_in, rows[:_ROWS_LOOKED_INTO])))
        paths = [*nested, *(key for key in own_keys if key not in first_keys)]
        selection = wanted.select(part, list(own_keys | keys), paths)
        keys = dict.fromkeys(selection.columns)  # a later block may lack some
        yield from _batches(rows, selection, list(own_keys), wanted)


def _batches(rows: Rows, selection: Selection, keys: list[str], wanted: Wanted) -> Iterator[Batch]:
    """Rows that spell a field differently go in separate batches, because a name can carry a unit."""
    others = wanted.columns.match(set(keys).difference(selection.columns))
    rivals = [place.column for field in others for match in (others, selection.match) for place in match.get(field, ())]
    if not rivals:
        yield _batch(rows, selection)
        return

    def spelling(row: dict[str, Any]) -> list[bool]:
        return [key in row for key in rivals]

    runs = [list(run) for _, run in groupby(rows, spelling)]
    if len(runs) > _MOST_RUNS:  # tiny batches are slow, and the order of rows only breaks ties
        runs = [list(run) for _, run in groupby(sorted(rows, key=spelling), spelling)]
    for run in runs:
        yield _batch(run, replace(selection, match=wanted.columns.match([*selection.in_folders, *set().union(*run)])))


def _batch(rows: Rows, selection: Selection) -> Batch:
    return selection.batch(len(rows), lambda name: [row.get(name) for row in rows])


def _lines(part: Part, stream: io.BufferedReader, wanted: Wanted) -> Iterator[Rows]:
    while block := stream.read(_BLOCK_BYTES):
        block += (tail := stream.readline(MAX_MESSAGE_BYTES + 1))
        while tail and not tail.endswith(b"\n"):  # the rest of a line that is too long already
            tail = stream.readline(_BLOCK_BYTES)
        rows = []
        for line in filter(bytes.strip, block.splitlines()):
            try:
                rows.append(decode_object(line.removeprefix(codecs.BOM_UTF8)))
            except Rejected as rejection:
                wanted.skip_unreadable(part.path, rejection.cause, line[:1000].decode(errors="replace").strip())
        yield rows


def _document(part: Part, stream: io.BufferedReader, wanted: Wanted) -> Iterator[Rows]:
    """An array of any length, or objects over several lines each."""
    text, decode = io.TextIOWrapper(stream, "utf-8"), json.JSONDecoder().raw_decode
    held, is_last, brackets = "", False, ""
    while not is_last:
        held += (block := text.read(_BLOCK_BYTES))
        rows, at, is_last = [], 0, not block
        brackets = (brackets[:1] or block.lstrip("\ufeff \t\n")[:1]) + (block.rstrip()[-1:] or brackets[-1:])
        while (at := _BETWEEN_ROWS.match(held, at).end()) < len(held):  # type: ignore[union-attr]
            try:
                value, end = decode(held, at)
                rows.append(fields_in(value))
            except Rejected as rejection:
                wanted.skip_unreadable(part.path, rejection.cause, held[at:end])
            except (ValueError, RecursionError) as error:
                if not is_last and len(held) - at <= MAX_MESSAGE_BYTES:
                    break
                raise _broken(part, error, is_last) from None
            at = end
        held = held[at:]
        yield rows
    if brackets.startswith("[") and not brackets.endswith("]"):
        raise UserError(f"{part.path} is cut short: its JSON array does not end")


def _broken(part: Part, error: Exception, is_last: bool) -> UserError:
    if not isinstance(error, json.JSONDecodeError):
        return UserError(f"{part.path} has JSON that is nested too deeply, or a number that is too long")
    cause = "is cut short or not valid JSON" if is_last else "is not valid JSON, or has a row of more than 4 MiB"
    return UserError(f"{part.path} {cause}: {error.msg} near {error.doc[max(error.pos - 30, 0) : error.pos + 30]!r}")
