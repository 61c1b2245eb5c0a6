"""JSON Lines files. Types may differ from line to line, as on a topic, so each line is decoded by itself."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from messages.parsing.parser import decode_object
from messages.parsing.values import Rejected
from replay.readers.batch import Batch, Wanted

_BLOCK_BYTES = 4 << 20


def read_json_lines(path: Path, stream: pa.NativeFile, wanted: Wanted) -> Iterator[Batch]:
    reader = io.BufferedReader(stream)
    keys: dict[str, None] = {}
    while lines := reader.readlines(_BLOCK_BYTES):
        rows = []
        for line in filter(bytes.strip, lines):
            try:
                rows.append(decode_object(line.removeprefix(codecs.BOM_UTF8)))
            except Rejected as rejection:
                wanted.skip_unreadable(path, rejection.cause, line.decode(errors="replace").strip())
        if not rows:
            continue
        keys |= dict.fromkeys(key for row in rows for key in row)
        wanted.match(path, list(keys))
        # Lines that spell a field differently go in separate batches, because a name can carry a unit.
        yield from _batches(path, rows, wanted)


def _batches(path: Path, rows: list[dict[str, object]], wanted: Wanted) -> Iterator[Batch]:
    names: dict[str, str] = {}
    fitting: set[tuple[str, ...]] = set()
    start = 0
    for index, row in enumerate(rows):
        if tuple(row) in fitting:
            continue
        matches = wanted.columns.match(row)
        if any(names.get(field, name) != name for field, name in matches.items()):
            yield _batch(path, rows[start:index], names)
            names, fitting, start = {}, set(), index
        names |= matches
        fitting.add(tuple(row))
    yield _batch(path, rows[start:], names)


def _batch(path: Path, rows: list[dict[str, object]], names: dict[str, str]) -> Batch:
    return Batch(path, len(rows), names, {field: [row.get(name) for row in rows] for field, name in names.items()})
