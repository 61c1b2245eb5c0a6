"""A process's own state on local disk. It only saves time: without it the state is rebuilt from the events."""

import logging
import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from messages.problems import Problem

log = logging.getLogger(__name__)

_PICKLED_PACKAGES = ("messages", "ranking", "serving", "streams", "training")


@cache
def _code_digest() -> str:
    """A pickle from other code may load and still be wrong."""
    root = Path(__file__).parent.parent
    files = sorted(file for package in _PICKLED_PACKAGES for file in (root / package).rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


class Snapshot:
    def __init__(self, path: Path, made_for: str = "") -> None:
        """A snapshot is used only by the same code with the same `made_for`."""
        self.problem: Problem | None = None
        self._path = path
        self._header = xxhash.xxh3_128_digest(f"{_code_digest()} {made_for}".encode())

    def load(self) -> Any:
        """None if there is no usable one."""
        try:
            with self._path.open("rb") as file:
                return pickle.load(file) if file.read(len(self._header)) == self._header else None
        except FileNotFoundError:
            return None
        except (pickle.UnpicklingError, EOFError):
            log.warning("%s is damaged; its state is rebuilt", self._path)
            return None

    def save(self, state: object) -> None:
        """After a failure the one before stays."""
        draft, self.problem = self._path.with_suffix(".draft"), None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(self._header)
                pickle.dump(state, file, pickle.HIGHEST_PROTOCOL)
                file.flush()
                os.fsync(file)
            draft.replace(self._path)
        except OSError as error:
            self.problem = Problem("snapshot_failed", f"Cannot save {self._path}: {error.strerror}")
            log.warning("%s", self.problem.cause)
            with suppress(OSError):
                draft.unlink()

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
