"""Where an interrupted replay got to."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import xxhash

from messages.errors import UserError
from messages.parsing.columns import InputSettings


class _Saved(msgspec.Struct):
    contents: str
    position: int


class Bookmark:
    """One for each destination and set of files. It holds a number and digests, and nothing from the log."""

    def __init__(self, folder: Path, destination: str, files: Sequence[Path], settings: InputSettings) -> None:
        self._path = folder / f"replay-{_digest(destination, [str(file.resolve()) for file in files])}.json"
        self._contents = contents_digest(files, settings)

    def position(self) -> int:
        try:
            saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except (FileNotFoundError, msgspec.DecodeError):
            raise UserError("no replay of these files to this Kafka was started: run it without --resume") from None
        if saved.contents != self._contents:
            raise UserError("the files or their settings have changed since that replay: run it without --resume")
        return saved.position

    def save(self, position: int) -> None:
        unfinished = self._path.with_suffix(".new")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(msgspec.json.encode(_Saved(self._contents, position)))
            unfinished.replace(self._path)
        except OSError as error:
            raise UserError(f"cannot save the replay's position in {self._path.parent}: {error.strerror}") from None


def contents_digest(files: Sequence[Path], settings: InputSettings) -> str:
    """Changes when the events would."""
    return _digest(settings, [(file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())
