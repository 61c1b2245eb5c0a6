"""A process's own state on local disk: one NumPy archive of what is marked `Stored`, which holds no code."""

import errno
import gc
import logging
import os
import signal
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread
from zipfile import BadZipFile

import numpy as np

from messages.problems import Problem
from ranking.stored import restore, to_arrays

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_NICENESS = 10


class Snapshot:
    def __init__(self, path: Path, made_for: str = "") -> None:
        """It is used only with the same `made_for`."""
        self.problem: Problem | None = None
        self._path, self._draft = path, path.with_suffix(".draft")
        self._copy = 0  # the id of the process that is saving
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
        self._abandon_copy()
        self._conclude(self._write_draft(state))

    def begin_saving(self, state: object) -> None:
        """A forked copy of this process saves the state as it is now, while this one goes on. Call `poll` meanwhile."""
        self._abandon_copy()
        try:
            with warnings.catch_warnings(action="ignore"):  # of other threads, whose locks the copy never takes
                self._copy = os.fork()
        except OSError:  # the system will not promise the memory
            return self.save(state)
        if not self._copy:
            status = errno.EIO
            try:
                gc.disable()
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # or connections and locks would last as long as the copy
                os.nice(_NICENESS)
                status = self._write_draft(state)
            finally:
                os._exit(status)

    def poll(self) -> bool:
        """Says whether it is still being saved."""
        if self._copy:
            ended, status = os.waitpid(self._copy, os.WNOHANG)
            if ended:
                self._copy, code = 0, os.waitstatus_to_exitcode(status)
                self._conclude(errno.ECANCELED if code < 0 else code)
        return bool(self._copy)

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _abandon_copy(self) -> None:
        if self.poll():
            os.kill(self._copy, signal.SIGKILL)
            os.waitpid(self._copy, 0)
            self._copy = 0

    def _write_draft(self, state: object) -> int:
        """Returns the number of the system's error, or 0."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **self._header, **to_arrays(state))
                file.flush()
                os.fsync(file)
        except OSError as error:
            return error.errno or errno.EIO
        return 0

    def _conclude(self, failure: int) -> None:
        try:
            if failure:
                raise OSError(failure, os.strerror(failure))
            self._replace_with_draft()
            self.problem = None
        except OSError as error:
            self.problem = Problem("snapshot_failed", f"Cannot save {self._path}: {error.strerror}")
            log.warning("%s", self.problem.cause)
            with suppress(OSError):
                self._draft.unlink()

    def _replace_with_draft(self) -> None:
        """The system takes tens of ms to free the file before, at its last close. So another thread closes it."""
        with ExitStack() as before:
            with suppress(OSError):
                before.enter_context(self._path.open("rb"))
            self._draft.replace(self._path)
            Thread(target=before.pop_all().close, daemon=True).start()
