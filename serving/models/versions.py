"""The model folder: one numbered SavedModel for each version, which is the layout that TF Serving reads."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Self

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from messages.errors import UserError
from messages.problems import Problem
from ranking.features.affinity import AFFINITIES
from ranking.features.context import CONTEXT
from ranking.features.showings import NEXT_READ, PAGE_FEATURES
from ranking.features.text import TEXT_FEATURES
from serving.models.integrity import checksums, damage_in
from serving.text.settings import TextSettings

FORMAT_VERSION = 2
EXTRAS = "assets.extra"  # the one folder of a SavedModel that TensorFlow leaves to others
FORMAT_1_CHECKPOINT = Path(EXTRAS, "checkpoint.npz")
_MANIFEST = Path(EXTRAS, "nextread.json")


class ModelInputs(msgspec.Struct, frozen=True):
    """The names of a ranker's features, in the order in which it takes them."""

    candidate: tuple[str, ...]
    text: tuple[str, ...]
    context: tuple[str, ...]

    @classmethod
    def of(cls, features: Iterable[str]) -> Self:
        return cls(tuple(features), tuple(TEXT_FEATURES), tuple(CONTEXT))

    def for_pages(self) -> Self:
        """A page ranker also takes what has been shown, and the score of the ranker of these inputs."""
        return replace(self, candidate=(*self.candidate, *PAGE_FEATURES, NEXT_READ))

    @property
    def affinities(self) -> list[str]:
        """The text features that the caller computes."""
        return [name for name in self.text if name in AFFINITIES]


class Manifest(msgspec.Struct, frozen=True):
    version: int
    trained_through_ms: int
    inputs: ModelInputs
    ranks: bool  # whether its ranker is fit to use
    dimensions: int  # of its article vectors; 0 when it was trained without text
    history: int
    min_depth: float
    text: TextSettings
    holdout_mrr: float | None
    previous_mrr: float | None  # of what was live, on the same pageviews
    format: int
    checksums: dict[str, str] = {}  # by file; format 1 has none
    typical: dict[str, float] = {}  # each feature's mean, which stands in if the feature is removed
    showings: tuple[str, ...] = ()  # the features that only its page ranker takes; none if it has no such ranker


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._pin = path / "pinned"
        self._live = path / "live"

    def versions(self) -> list[int]:
        """Damaged ones too."""
        return sorted(int(entry.name) for entry in self.path.glob("[1-9]*") if re.fullmatch("[0-9]+", entry.name))

    def manifest(self, version: int) -> Manifest:
        """Of a version that is whole."""
        folder = self.path / str(version)
        try:
            fields = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=dict)
            if fields.get("format") == 1 and isinstance(names := fields.get("inputs"), list):
                fields["inputs"] = {"candidate": names[:-22], "text": names[-22:-15], "context": names[-15:]}
            elif fields.get("format") != FORMAT_VERSION:
                raise UserError(f"Model version {version} has format {fields.get('format')}: upgrade nextread")
            manifest = msgspec.convert(fields, Manifest)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(f"Cannot read model version {version} in {self.path}: {error}") from error
        unchecked = dict.fromkeys(["saved_model.pb", str(FORMAT_1_CHECKPOINT)])
        if damage := damage_in(folder, {**manifest.checksums} or unchecked):
            raise UserError(f"Cannot use model version {version} in {self.path}: {damage}")
        return replace(manifest, version=version)  # a folder may have been copied under another number

    def manifests(self) -> Iterator[Manifest]:
        """Of the versions that are whole, newest first."""
        for version in reversed(self.versions()):
            with suppress(UserError):
                yield self.manifest(version)

    def problems(self) -> list[Problem]:
        causes = []
        for version in sorted({*self.versions(), *_numbers_in(self._pin)}):
            try:
                self.manifest(version)
            except UserError as error:
                causes.append(f"{error}. It is skipped.")
        return [Problem("model_damaged", cause) for cause in causes]

    def newest(self) -> Manifest | None:
        return next(self.manifests(), None)

    def wanted(self) -> Manifest | None:
        """The version that should be live."""
        if (pinned := self.pinned()) is not None:
            with suppress(UserError):
                return self.manifest(pinned)
        return self.newest()

    def pinned(self) -> int | None:
        return next(iter(_numbers_in(self._pin)), None)

    def pin(self, version: int | None) -> None:
        if version is None:
            self._pin.unlink(missing_ok=True)
            return
        if version not in self.versions():
            raise UserError(f"There is no model version {version} in {self.path}")
        self.manifest(version)  # refuses a damaged one
        _write_numbers(self._pin, [version])

    def note_live(self, version: int) -> None:
        """Keeps it from being pruned, and also the one before, which workers use until they have loaded it."""
        _write_numbers(self._live, list(dict.fromkeys([version, *_numbers_in(self._live)]))[:2])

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
            (draft / _MANIFEST).write_bytes(msgspec.json.encode(replace(manifest, checksums=checksums(draft))))
            for file in filter(Path.is_file, draft.rglob("*")):
                with file.open("rb") as written:
                    os.fsync(written)
            draft.rename(self.path / str(manifest.version))

    def prune(self, keep: int) -> None:
        """Damaged versions do not count among those that are kept."""
        oldest_kept = min((manifest.version for manifest in islice(self.manifests(), keep)), default=0)
        for version in set(self.versions()) - {self.pinned(), *_numbers_in(self._live)}:
            if version < oldest_kept and (self.path / str(version)).is_dir():
                shutil.rmtree(self.path / "removed", ignore_errors=True)
                shutil.rmtree((self.path / str(version)).rename(self.path / "removed"))


def _numbers_in(file: Path) -> list[int]:
    with suppress(FileNotFoundError):
        return [int(number) for number in re.findall(rb"[0-9]+", file.read_bytes())]
    return []


def _write_numbers(file: Path, numbers: list[int]) -> None:
    draft = file.with_suffix(".tmp")
    draft.write_text("".join(f"{number}\n" for number in numbers))
    draft.replace(file)
