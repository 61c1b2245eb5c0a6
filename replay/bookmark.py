"""Where an interrupted replay got to."""

from pathlib import Path

import msgspec

from messages.errors import UserError
from replay.fingerprint import Fingerprint, digest


class _Saved(msgspec.Struct):
    contents: str
    position: int


class Bookmark:
    """One for each destination and set of files. It holds a number and digests, and nothing from the log."""

    def __init__(self, folder: Path, destination: str, log: Fingerprint) -> None:
        self._path = folder / f"replay-{digest(destination, log.paths)}.json"
        self._contents = log.contents

    def position(self) -> int:
        try:
            saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except FileNotFoundError, msgspec.DecodeError:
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
