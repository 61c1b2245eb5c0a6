"""The files that a user's paths, folders and globs stand for."""

import glob
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import unquote

import pyarrow as pa

from messages.errors import UserError

type FilesOrTable = Sequence[str] | pa.Table  # paths, folders and globs; or the rows themselves
_LOG_SUFFIXES = {".parquet", ".parq", ".pq", ".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json"}
_WRAPPING_SUFFIXES = {".gz", ".bz2", ".zst", ".lz4", ".gpg", ".pgp", ".asc"}
_POSSIBLE_SUFFIXES = {".orc", ".feather", ".arrow", ".zip", ".xlsx", ".xls", ".ods"}
# Their folders keep the files that have been deleted or replaced.
_TABLE_FORMATS = {"_delta_log": "a Delta", "metadata/*.metadata.json*": "an Iceberg", ".hoodie": "a Hudi"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    """A file, or a member or sheet of one."""

    path: Path
    open: Callable[[], pa.NativeFile]
    is_optional: bool = False  # it was not asked for by name or suffix, so it may be something else

    def folder_columns(self) -> dict[str, str | None]:
        """From folders such as `portal_id=north`."""
        pairs = (map(unquote, name.split("=", 1)) for name in self.path.parent.parts if "=" in name)
        return {name: None if value == _HIVE_NULL else value for name, value in pairs}


def find_parts(source: FilesOrTable) -> tuple[list[Part] | pa.Table, list[Path]]:
    return (source, []) if isinstance(source, pa.Table) else find_files(source)


def find_files(patterns: Sequence[str]) -> tuple[list[Part], list[Path]]:
    """The files to read, in order and each once, and those in the folders that are not logs."""
    found: dict[Path, Part] = {}
    ignored: list[Path] = []
    for pattern in patterns:
        files: dict[Path, bool] = {}
        for path in _expand(pattern):
            if not path.is_dir():
                files[path] = False
                continue
            for inner in sorted(filter(Path.is_file, path.rglob("*")), key=natural_order):
                if may_be_log(inner.relative_to(path)):
                    files[inner] = inner.suffix.lower() not in _LOG_SUFFIXES | _WRAPPING_SUFFIXES
                else:
                    ignored.append(inner)
        if not files:
            others = f", only others such as {ignored[-1].name}" if ignored else ""
            raise UserError(f"{pattern} holds no Parquet, CSV, TSV or JSON file{others}")
        for file, is_optional in files.items():
            if not file.is_file():
                raise UserError(f"{file} is not a regular file: save a pipe's output to a file first")
            found.setdefault(file.resolve(), Part(file, partial(pa.input_stream, file, None), is_optional))
    for folder in {folder for file in found for folder in file.parents}:
        refuse_table_formats(folder, folder.glob)
    return list(found.values()), ignored


def refuse_table_formats(folder: Path, matching: Callable[[str], Iterable[object]]) -> None:
    for mark, name in _TABLE_FORMATS.items():
        if any(matching(mark)):
            raise UserError(
                f"{folder} is {name} table, whose folder also holds removed rows: export the table as plain Parquet"
            )


def may_be_log(path: PurePath) -> bool:
    """Spark and others leave markers and unfinished parts under names that start with `_` or `.`."""
    is_hidden = any(part.startswith(("_", ".")) and "=" not in part for part in path.parts)
    has_suffix = path.suffix[1:2].isalpha()  # that of `events.2024-03-14` is none
    known = _LOG_SUFFIXES | _WRAPPING_SUFFIXES | _POSSIBLE_SUFFIXES
    return not is_hidden and (not has_suffix or path.suffix.lower() in known)


def _expand(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if pattern and path.exists():
        return [path]
    matches = glob.glob(str(path), recursive=True) if pattern else []  # noqa: PTH207 - the pattern may be absolute
    if not matches:
        raise UserError(f"no such file or folder: {pattern}")
    return sorted(map(Path, matches), key=natural_order)


def natural_order(path: PurePath) -> list[str]:
    """part-2 comes before part-10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(30), part) for part in path.parts]
