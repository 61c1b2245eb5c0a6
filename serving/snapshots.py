"""A process's own state on local disk: one NumPy archive of what is marked `Stored`, which holds no code."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from messages.problems import Problem
from ranking.stored import restore, to_arrays

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


class Snapshot:
    def __init__(self, path: Path, made_for: str = "") -> None:
        """It is used only with the same `made_for`."""
        self.problem: Problem | None = None
        self._path = path
        self._header = {"format": np.array(FORMAT_VERSION), "made_for": np.array(made_for)}

    def load[State](self, fresh: State) -> State | None:
        """Fills `fresh` in. None if there is no usable snapshot, which may leave `fresh` half filled."""
        try:
            with np.load(self._path) as archive:
                if any(archive[key] != value for key, value in self._header.items()):
                    log.info("%s is of a newer nextread or of other settings; its state is rebuilt", self._path)
                    return None
                restore(fresh, dict(archive))
        except FileNotFoundError:
            return None
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            log.warning("%s is damaged (%s); its state is rebuilt", self._path, error)
            return None
        return fresh

    def save(self, state: object) -> None:
        """After a failure the one before stays."""
        draft, self.problem = self._path.with_suffix(".draft"), None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **self._header, **to_arrays(state))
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
