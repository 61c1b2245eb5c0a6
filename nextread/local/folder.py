"""The data folder: its format, its lock, and the addresses of the service that runs in it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import msgspec
from filelock import FileLock, Timeout

from messages.errors import UserError

FORMAT_VERSION = 1


class DataFolder:
    """Entering it creates the folder and takes its lock. Reading its endpoints needs neither."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.kafka = self.path / "kafka"
        self.milvus = self.path / "milvus"
        self.models = self.path / "models"
        self.state = self.path / "state"
        self.logs = self.path / "logs"
        self._format = self.path / "nextread-format"
        self._endpoints = self.path / "endpoints.json"
        self._lock = FileLock(self.path / "lock", thread_local=False)
        # Locked while the endpoints are true. The system frees a lock when its holder dies, however it dies.
        self._endpoints_lock = FileLock(self.path / "endpoints.lock", thread_local=False)

    def __enter__(self) -> Self:
        try:
            self._claim()
            self._lock.acquire(timeout=0)
            self._endpoints.unlink(missing_ok=True)
            for folder in (self.kafka, self.milvus, self.models, self.state, self.logs):
                folder.mkdir(exist_ok=True)
        except Timeout:
            raise UserError(f"nextread is already running in {self.path}: stop it, or use another folder") from None
        except OSError as error:
            raise UserError(f"Cannot use {self.path} as the data folder: {error.strerror}") from error
        return self

    def __exit__(self, *_: object) -> None:
        self._endpoints.unlink(missing_ok=True)
        self._endpoints_lock.release(force=True)
        self._lock.release()

    def write_endpoints(self, endpoints: Mapping[str, Any]) -> None:
        draft = self._endpoints.with_suffix(".tmp")
        draft.write_bytes(msgspec.json.encode(endpoints))
        draft.replace(self._endpoints)
        self._endpoints_lock.acquire()

    def read_endpoints(self) -> dict[str, Any]:
        try:
            endpoints: dict[str, Any] = msgspec.json.decode(self._endpoints.read_bytes())
            FileLock(self._endpoints_lock.lock_file, timeout=0.1).acquire().lock.release()
        except Timeout:
            self._check_format()
            return endpoints
        except PermissionError as error:
            raise UserError(f"Cannot read the data folder {self.path}: {error.strerror}") from error
        except OSError, msgspec.DecodeError:
            pass
        raise UserError(f"nextread is not running in {self.path}: start it with `nextread run --data-dir`")

    def _claim(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if not self._format.exists():
            if any(entry.name != "lost+found" for entry in self.path.iterdir()):
                raise UserError(f"{self.path} holds other files: give a new or empty data folder")
            self._format.touch()
        if not self._format.read_bytes():
            self._format.write_text(f"{FORMAT_VERSION}\n")
        self._check_format()

    def _check_format(self) -> None:
        found = self._format.read_text(errors="replace").strip()
        if found != str(FORMAT_VERSION):
            raise UserError(
                f"{self.path} has data format {found[:20]!r} and this nextread reads format {FORMAT_VERSION}: "
                "upgrade nextread, or use another folder"
            )
