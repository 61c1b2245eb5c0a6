"""Opens each file, and hands it to the reader of its format."""

import codecs
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from messages.errors import UserError
from messages.parsing.columns import InputSettings, loose
from replay.counts import HARMLESS
from replay.readers.batch import Batch, Wanted, printable
from replay.readers.decryption import decrypt_ahead, is_encrypted
from replay.readers.delimited import read_delimited
from replay.readers.feeds import FEED_SUFFIXES, read_feed_file
from replay.readers.json_lines import read_json_lines
from replay.readers.parquet import read_parquet, read_table

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|rss|feed|urlset)\s")
_UNREAD_SUFFIXES = (".zip", ".tar", ".tgz", ".xz", ".7z", ".xlsx", ".xls", ".avro", ".orc", ".feather")


def read_files(
    sources: Sequence[Path | pa.Table], wanted: Wanted, settings: InputSettings, on_file_read: Callable[[], None]
) -> Iterator[Batch]:
    decrypted = decrypt_ahead([path for path in sources if isinstance(path, Path) and is_encrypted(path)])
    for path in sources:
        try:
            if isinstance(path, Path):
                batches = _read_file(path, next(decrypted) if is_encrypted(path) else None, wanted, settings)
            else:
                batches = read_table(path, wanted)
            for batch in batches:
                wanted.counts.rows += batch.size
                yield batch
        except UnicodeError as error:
            raise UserError(f"{path} is not {settings.encoding} text{_place_of(error)}: set --encoding") from None
        except (OSError, pa.ArrowException) as error:
            if "straddl" in str(error):
                raise UserError(f"{path} has a row of more than 4 MiB, or a quote that is left open") from None
            raise UserError(f"cannot read {path}: {printable(str(error).strip()[:300])}") from None
        wanted.counts.files += 1
        on_file_read()


def check_usable(wanted: Wanted) -> None:
    """Stops where the settings or the files are plainly the wrong ones."""
    counts = wanted.counts
    if counts.files and len(counts.empty_files) == counts.files:
        raise UserError(f"no {wanted.kind} could be read: {counts.empty_files[0]} is empty")
    for field, name in wanted.columns.mapping.items():
        if counts.rows and loose(name) not in map(loose, counts.columns.get(field, [])):
            unused = ", ".join(counts.unused_columns) or "none"
            raise UserError(f"no {wanted.kind} file has the column {name} for {field}. Columns not in use: {unused}")
    faults = {reason: found for reason, found in counts.skipped.items() if reason not in HARMLESS}
    if faults and not counts.accepted:
        reason = max(faults, key=lambda reason: faults[reason].count)
        raise UserError(f"no {wanted.kind} could be read: {reason}, as in {faults[reason].examples[0]}")


def _place_of(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" near {repr(error.object[max(error.start - 20, 0) : error.end + 20])[1:]}"


def _read_file(path: Path, contents: bytes | None, wanted: Wanted, settings: InputSettings) -> Iterator[Batch]:
    encoding, name = settings.encoding, Path(path.stem if is_encrypted(path) else path.name)
    compression = _COMPRESSIONS.get(name.suffix.lower())
    suffix = (Path(name.stem) if compression else name).suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        raise UserError(f"cannot read {path}: unpack it, or save it as Parquet, CSV, TSV or JSON Lines")

    def open_bytes() -> pa.NativeFile:
        return pa.input_stream(path if contents is None else pa.py_buffer(contents), compression=compression)

    def open_text() -> pa.NativeFile:
        return pa.transcoding_input_stream(open_bytes(), codecs.lookup(encoding).name, "utf-8")

    with open_bytes() as stream:
        first_bytes = stream.read(256)
    if suffix in FEED_SUFFIXES or _XML.match(first_bytes):
        with open_bytes() as stream:
            yield from read_feed_file(path, stream, wanted, settings)
        return
    if first_bytes.startswith(b"PAR1") or suffix == ".parquet":
        with open_bytes() as stream:
            yield from read_parquet(path, pa.BufferReader(stream.read()) if compression else stream, wanted)
        return
    with open_text() as stream:
        start = stream.read(4096).removeprefix(codecs.BOM_UTF8).strip()
    if not start:
        wanted.counts.empty_files.append(str(path))
        return
    if start.startswith(b"[") and suffix in (".json", ".jsonl", ".ndjson"):
        raise UserError(f"{path} is one JSON array: write an object on each line, for instance with jq -c '.[]'")
    if start.startswith(b"{") or suffix in (".jsonl", ".ndjson"):
        with open_text() as stream:
            yield from read_json_lines(path, stream, wanted)
    else:
        # Up front, because a wrong encoding would otherwise cost just the rows with an umlaut.
        with io.TextIOWrapper(open_bytes(), encoding, newline="") as text:
            while text.read(1 << 20):
                pass
        yield from read_delimited(path, open_text, wanted)
