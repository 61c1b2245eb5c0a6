"""The members of a zip file, and the sheets of a workbook. Nothing is unpacked to disk."""

import subprocess
import sys
from functools import partial
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import msgspec
import pyarrow as pa

from messages.errors import UserError
from replay.counts import printable
from replay.readers import workbook
from replay.readers.files import Part, may_be_log, natural_order, refuse_table_formats

MAX_MEMBERS = 10_000
MAX_RATIO = 200  # a log packs to a twentieth at best
_ANY_RATIO_BYTES = 16 << 20
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_HAS_PASSWORD = 1
_END_RECORD_WITHIN_BYTES = 22 + 2**16
_SEE_ZIP64 = 2**32 - 1


def open_within_limits(part: Part, file: pa.NativeFile) -> ZipFile:
    """By the sizes that it declares, beyond which `zipfile` unpacks nothing."""
    # The end record comes first, as `ZipFile` would hold a list of millions of members before they could be counted.
    file.seek(max(file.size() - _END_RECORD_WITHIN_BYTES, 0))
    list_bytes = int.from_bytes(file.read().rpartition(b"PK\5\6")[2][8:12], "little")
    if (
        MAX_MEMBERS * 1000 < list_bytes < _SEE_ZIP64
        or len(members := (archive := ZipFile(file)).infolist()) > MAX_MEMBERS
    ):
        raise UserError(f"{part.path} has more than {MAX_MEMBERS:,} members: unpack it first")
    if sum(member.file_size for member in members) > max(MAX_RATIO * file.size(), _ANY_RATIO_BYTES):
        raise UserError(
            f"{part.path} unpacks to more than {MAX_RATIO} times its size: unpack it first, if you trust it"
        )
    if any(member.flag_bits & _HAS_PASSWORD for member in members):
        raise UserError(f"{part.path} has a password: unpack it first, or encrypt it with gpg instead")
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise UserError(f"{part.path} is packed with another method than Deflate: unpack it first")
    return archive


def is_workbook(archive: ZipFile) -> bool:
    return not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist())


def members_of(part: Part, archive: ZipFile) -> tuple[list[Part], list[str]]:
    """Those that may be logs, and the names of the others."""
    names = {PurePosixPath(member.filename.lstrip("/")): member for member in archive.infolist() if not member.is_dir()}
    inner = {path for name in names for path in (name, *name.parents)}
    refuse_table_formats(part.path, lambda mark: (path for path in inner if path.match(mark)))

    def opened(name: PurePosixPath) -> pa.NativeFile:
        return pa.PythonFile(archive.open(names[name]), mode="r")

    logs = sorted(names if len(names) == 1 else filter(may_be_log, names), key=natural_order)
    parts = [Part(part.path / printable(str(name)), partial(opened, name), len(logs) > 1) for name in logs]
    return parts, [printable(f"{part.path}/{name}") for name in sorted(names.keys() - set(logs))]


def sheets_of(part: Part, contents: pa.Buffer) -> list[Part]:
    """Each as CSV."""
    command = [sys.executable, "-P", "-Wignore", workbook.__file__]
    child = subprocess.run(command, input=memoryview(contents), capture_output=True, check=False)
    if child.returncode == workbook.UNREADABLE:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"cannot read the workbook {part.path}: {printable(cause[:200])}")
    if child.returncode:
        limit = f"{workbook.MAX_MEMORY_BYTES >> 30} GiB"
        raise UserError(f"{part.path} is a workbook that needs more than {limit} of memory: save it as CSV")
    sheets = msgspec.msgpack.decode(child.stdout, type=dict[str, memoryview])
    return [
        Part(part.path / printable(name), partial(pa.BufferReader, csv), len(sheets) > 1)
        for name, csv in sheets.items()
    ]
