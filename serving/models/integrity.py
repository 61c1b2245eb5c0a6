"""Whether the files of a model version are as they were written."""

import zipfile
from functools import lru_cache
from pathlib import Path

import xxhash
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files}


def damage_in(folder: Path, expected: dict[str, str | None]) -> str | None:
    """A file without a checksum is only checked for being whole."""
    for name, checksum in expected.items():
        try:
            stat = (folder / name).stat()
            if not _is_intact(folder / name, checksum, (stat.st_size, stat.st_mtime_ns)):
                return f"{name} is damaged"
        except OSError as error:
            return f"{name}: {error.strerror}"
    return None


@lru_cache(1024)  # the embedder looks several times a second
def _is_intact(file: Path, checksum: str | None, _stamp: tuple[int, int]) -> bool:
    if checksum:
        return xxhash.xxh3_64_hexdigest(file.read_bytes()) == checksum
    if file.suffix == ".npz":
        return zipfile.is_zipfile(file)
    try:
        return bool(Empty().ParseFromString(file.read_bytes()))
    except DecodeError:
        return False
