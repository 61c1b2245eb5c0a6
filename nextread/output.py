"""A file that a command writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from messages.errors import UserError


@contextmanager
def output_file(path: Path | None) -> Iterator[BinaryIO | None]:
    """Opened before the work, so a bad path fails at once. A file of that name is replaced only by a whole one."""
    if path is None:
        yield None
        return
    in_place = path.exists() and not path.is_file()  # a pipe or a device
    draft = path if in_place else path.with_name(f"{path.name}.partial")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}") from error
    try:
        with file:
            yield file
        if not in_place:
            draft.replace(path)
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
