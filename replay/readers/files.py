"""The files that a user's paths, folders and globs stand for."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from messages.errors import UserError

type FilesOrTable = Sequence[str] | pa.Table  # paths, folders and globs; or the rows themselves
_LOG_SUFFIXES = {".parquet", ".parq", ".pq", ".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json"}
_WRAPPING_SUFFIXES = {".gz", ".bz2", ".zst", ".lz4", ".gpg", ".pgp", ".asc"}


def find_parts(source: FilesOrTable) -> tuple[list[Path | pa.Table], list[Path]]:
    return ([source], []) if isinstance(source, pa.Table) else find_files(source)


def find_files(patterns: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, in order and each once, and those in the folders that are not logs."""
    found: dict[Path, Path] = {}
    ignored: list[Path] = []
    for pattern in patterns:
        files: list[Path] = []
        for path in _expand(pattern):
            if not path.is_dir():
                files.append(path)
                continue
            for inner in sorted(filter(Path.is_file, path.rglob("*")), key=_natural_order):
                (files if _is_log(inner.relative_to(path)) else ignored).append(inner)
        if not files:
            raise UserError(f"{pattern} holds no Parquet, CSV, TSV or JSON Lines file")
        for file in files:
            if not file.is_file():
                raise UserError(f"{file} is not a regular file: save a pipe's output to a file first")
            found.setdefault(file.resolve(), file)
    return list(found.values()), ignored


def _expand(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if pattern and path.exists():
        return [path]
    matches = glob.glob(str(path), recursive=True) if pattern else []  # noqa: PTH207 - the pattern may be absolute
    if not matches:
        raise UserError(f"no such file or folder: {pattern}")
    return sorted(map(Path, matches), key=_natural_order)


def _is_log(path: Path) -> bool:
    """Spark and others leave markers and unfinished parts under names that start with `_` or `.`."""
    hidden = any(part.startswith(("_", ".")) for part in path.parts)
    return not hidden and path.suffix.lower() in _LOG_SUFFIXES | _WRAPPING_SUFFIXES


def _natural_order(path: Path) -> list[str]:
    """part-2 comes before part-10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(30), part) for part in path.parts]
