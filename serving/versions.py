"""The model folder: one numbered SavedModel for each version, which is the layout that TF Serving reads."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from messages.errors import UserError
from ranking.candidates import FEATURES
from ranking.context import CONTEXT
from ranking.strategies import TEXT_FEATURES
from serving.text_settings import TextSettings

FORMAT_VERSION = 1
EXTRAS = "assets.extra"  # the one folder of a SavedModel that TensorFlow leaves to others
INPUTS = (*FEATURES, *TEXT_FEATURES, *CONTEXT)
_MANIFEST = Path(EXTRAS, "nextread.json")


class Manifest(msgspec.Struct, frozen=True):
    version: int
    trained_through_ms: int
    inputs: tuple[str, ...]
    ranks: bool  # whether its ranker is fit to use
    dimensions: int  # of its article vectors; 0 when it was trained without text
    history: int
    min_depth: float
    text: TextSettings
    holdout_mrr: float | None
    previous_mrr: float | None  # of what was live, on the same pageviews
    format: int


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._pin = path / "pinned"

    def versions(self) -> list[int]:
        return sorted(int(entry.name) for entry in self.path.glob("[0-9]*") if entry.name.isdigit())

    def manifest(self, version: int) -> Manifest:
        path = self.path / str(version) / _MANIFEST
        try:
            fields = msgspec.json.decode(path.read_bytes(), type=dict)
            if fields.get("format") != FORMAT_VERSION:
                raise UserError(f"Model version {version} has format {fields.get('format')}: upgrade nextread")
            return msgspec.convert(fields, Manifest)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(f"Cannot read model version {version} in {self.path}: {error}") from error

    def newest(self) -> Manifest | None:
        """Versions made for other features are passed over: training makes a new one."""
        for version in reversed(self.versions()):
            if (manifest := self.manifest(version)).inputs == INPUTS:
                return manifest
        return None

    def wanted(self) -> Manifest | None:
        """The version that should be live."""
        pinned = self.pinned()
        return self.newest() if pinned is None else self.manifest(pinned)

    def pinned(self) -> int | None:
        with suppress(FileNotFoundError):
            return int(self._pin.read_text())
        return None

    def pin(self, version: int | None) -> None:
        if version is None:
            self._pin.unlink(missing_ok=True)
            return
        if version not in self.versions():
            raise UserError(f"There is no model version {version} in {self.path}")
        if self.manifest(version).inputs != INPUTS:
            raise UserError(f"Model version {version} was trained for the features of another release")
        draft = self._pin.with_suffix(".tmp")
        draft.write_text(f"{version}\n")
        draft.replace(self._pin)

    def next_version(self) -> int:
        return max(self.versions(), default=0) + 1

    @contextmanager
    def drafting(self, manifest: Manifest) -> Iterator[Path]:
        """A folder to fill. It becomes the version in one step, or not at all."""
        with FileLock(self.path / "lock"):  # `nextread train` may run beside the trainer
            if manifest.version in self.versions():
                raise UserError(f"Another process has just written model version {manifest.version}")
            draft = self.path / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            (draft / EXTRAS).mkdir(parents=True)
            yield draft
            (draft / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
            for file in filter(Path.is_file, draft.rglob("*")):
                with file.open("rb") as written:
                    os.fsync(written)
            draft.rename(self.path / str(manifest.version))

    def prune(self, keep: int) -> None:
        for version in self.versions()[:-keep]:
            if version != self.pinned():
                shutil.rmtree(self.path / "removed", ignore_errors=True)
                shutil.rmtree((self.path / str(version)).rename(self.path / "removed"))
