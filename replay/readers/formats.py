"""Tells each file's format by its first bytes, and hands it to the reader of that format."""

import codecs
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import pyarrow as pa

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from replay.counts import printable
from replay.readers.archives import is_workbook, members_of, open_within_limits, sheets_of
from replay.readers.batch import Batch
from replay.readers.columnar import FORMATS, read_columnar, read_table
from replay.readers.decryption import decrypt_ahead, is_encrypted
from replay.readers.delimited import read_delimited
from replay.readers.feeds import FEED_SUFFIXES, read_feed_file
from replay.readers.files import Part
from replay.readers.headers import NoHeader
from replay.readers.json_files import read_json
from replay.readers.wanted import Misfit, Wanted

MAX_HELD_BYTES = 512 << 20  # of a packed file that has to be unpacked whole
_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d", "zstd": rb"\x28\xb5\x2f\xfd", "lz4": rb"\x04\x22\x4d\x18"}
_UNREAD = {
    "Avro": rb"Obj\x01",
    "a tar archive": rb".{256}\0ustar",
    "an xz archive": rb"\xfd7zXZ",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!",
    "a PDF": rb"%PDF",
    "a SQLite database": rb"SQLite format 3",
    "a DuckDB database": rb".{8}DUCK.\0",
}
_SIGNATURES = {
    **_COMPRESSIONS,
    **_UNREAD,
    **{"Parquet": rb"PAR1", "ORC": rb"ORC.*[\0-\x08]", "Feather": rb"ARROW1"},
    **{"zip": rb"PK(\x03\x04|\x05\x06)", "xls": rb"\xd0\xcf\x11\xe0", "XML": rb"(\xef\xbb\xbf)?\s*<[?!a-zA-Z]"},
}
_JSON_LINES = re.compile(r"\.(jsonl|ndjson)\b", re.IGNORECASE)  # whose first line may be a bad one
# An array; indented objects; or objects with nothing between them, as Firehose writes them.
_JSON_DOCUMENT = re.compile(rb'\[\s*([{\[\]]|$)|\{\s*\n|\{[^\n]*\}\{"')


def read_files(
    sources: Sequence[Part] | pa.Table, wanted: Wanted, settings: InputSettings, on_file_read: Callable[[], None]
) -> Iterator[Batch]:
    if isinstance(sources, pa.Table):
        wanted.counts.files += 1
        batches = _read_table(sources, wanted, settings)
    else:
        batches = _read_each(_decrypted(sources, on_file_read), wanted, settings, ())
    for batch in batches:
        wanted.counts.rows += batch.size
        yield batch


def _decrypted(files: Sequence[Part], on_file_read: Callable[[], None]) -> Iterator[Part]:
    contents = decrypt_ahead([part.path for part in files if is_encrypted(part.path)])
    for part in files:
        yield replace(part, open=partial(pa.BufferReader, next(contents))) if is_encrypted(part.path) else part
        on_file_read()


def _read_table(table: pa.Table, wanted: Wanted, settings: InputSettings) -> Iterator[Batch]:
    with _explained(name := Path(f"the {wanted.kind} table"), settings.encoding):
        yield from read_table(name, table, wanted)


def _read_each(
    parts: Iterable[Part], wanted: Wanted, settings: InputSettings, inside: tuple[str, ...]
) -> Iterator[Batch]:
    """An optional part of another kind is left out, unless all are."""
    misfit, files_before = None, wanted.counts.files
    for part in parts:
        try:
            with _explained(part.path, settings.encoding):
                yield from _read(part, wanted, settings, inside)
        except Misfit as error:
            # A file of rows alone goes on from the one before it, while such a sheet is somebody's notes.
            if not part.is_optional or (isinstance(error, NoHeader) and "workbook" not in inside):
                raise
            misfit = misfit or error
            wanted.counts.ignored_files.append(str(part.path))
    if misfit and wanted.counts.files == files_before:
        raise misfit


def _read(part: Part, wanted: Wanted, settings: InputSettings, inside: tuple[str, ...]) -> Iterator[Batch]:
    """`inside` are the compressions and archives that it has come out of."""
    with part.open() as stream:
        start = stream.read(512)
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start, re.DOTALL)), "text")
    if kind in _UNREAD:
        raise Misfit(f"{part.path} is {kind}: unpack it, or save it as Parquet, CSV, TSV or JSON")
    if kind in _COMPRESSIONS:
        if "compression" in inside:
            raise UserError(f"{part.path} is compressed more than once: unpack it first")
        unpacked = replace(part, open=lambda: pa.CompressedInputStream(part.open(), kind))
        yield from _read(unpacked, wanted, settings, (*inside, "compression"))
    elif kind in ("zip", "xls"):
        with _seekable(part, inside) as file:
            yield from _read_container(part, file, kind, wanted, settings, inside)
    else:
        if kind in FORMATS:
            with _seekable(part, inside) as file:
                yield from read_columnar(part, kind, file, wanted)
        elif kind == "XML" or not set(FEED_SUFFIXES).isdisjoint(part.path.suffixes[-2:]):
            yield from read_feed_file(part, wanted, settings)
        else:
            yield from _read_text(part, wanted, settings.encoding)
        wanted.counts.files += 1


def _read_container(
    part: Part, file: pa.NativeFile, kind: str, wanted: Wanted, settings: InputSettings, inside: tuple[str, ...]
) -> Iterator[Batch]:
    if kind == "zip":
        archive = open_within_limits(part, file)
    if kind == "xls" or is_workbook(archive):
        file.seek(0)
        parts, settings = sheets_of(part, file.read_buffer()), msgspec.structs.replace(settings, encoding="utf-8")
        kind = "workbook"
    elif "zip" in inside:
        raise UserError(f"{part.path} is an archive in an archive: unpack the outer one first")
    else:
        parts, others = members_of(part, archive)
        wanted.counts.ignored_files += others
    if not parts:
        raise Misfit(f"{part.path} is empty, or holds no Parquet, CSV, TSV or JSON file")
    yield from _read_each(parts, wanted, settings, (*inside, kind))


def _read_text(part: Part, wanted: Wanted, encoding: str) -> Iterator[Batch]:
    text = replace(part, open=lambda: pa.transcoding_input_stream(part.open(), codecs.lookup(encoding).name, "utf-8"))
    with text.open() as stream:
        start = stream.read(4096).removeprefix(codecs.BOM_UTF8).strip()
    if not start:
        wanted.counts.empty_files.append(str(part.path))
    elif start[:256].count(b"\0") > 2:
        raise Misfit(f"{part.path} is neither {encoding} text nor of a known format: if it is text, set --encoding")
    elif (is_document := _JSON_DOCUMENT.match(start)) or start.startswith(b"{") or _JSON_LINES.search(part.path.name):
        with text.open() as stream:
            yield from read_json(part, stream, not is_document, wanted)
    else:
        yield from read_delimited(text, wanted)


def _seekable(part: Part, inside: tuple[str, ...]) -> pa.NativeFile:
    if not inside:
        return part.open()
    held = bytearray()
    with part.open() as stream:
        while block := stream.read(1 << 20):
            if len(held) >= MAX_HELD_BYTES:
                raise UserError(f"{part.path} unpacks to more than {MAX_HELD_BYTES >> 20} MiB: unpack it first")
            held += block
    return pa.BufferReader(pa.py_buffer(held))


@contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding} text{_place_of(error)}: set --encoding") from None
    except (OSError, EOFError, NotImplementedError, BadZipFile, zlib.error, pa.ArrowException) as error:
        if "straddl" in str(error):
            raise UserError(f"{path} has a row of more than 4 MiB, or a quote that is left open") from None
        raise UserError(f"cannot read {path}: {printable(str(error).strip()[:300])}") from None


def _place_of(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" near {repr(error.object[max(error.start - 20, 0) : error.end + 20])[1:]}"
