"""The files of a sentence-transformers model, from a folder or from the Hugging Face cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from messages.errors import UserError

MODULES = "modules.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"


class EncoderFiles:
    """Fetches a file when its path is asked for. What has been asked once needs no network again."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._is_folder = Path(model).is_dir()

    def path(self, folder: str, name: str) -> Path:
        relative = Path(folder, name)
        if not self._is_folder:
            return self._from_hub(relative.as_posix(), self._revision)
        if not self.has(folder, name):
            raise UserError(f"{self.model} has no {relative}: it must hold a sentence-transformers model")
        return self.model / relative

    def has(self, folder: str, name: str) -> bool:
        relative = Path(folder, name)
        return (self.model / relative).is_file() if self._is_folder else relative.as_posix() in self._names_on_hub

    @cached_property
    def _revision(self) -> str:
        """A file that is fetched later must belong to the same commit as those in the cache."""
        return self._from_hub(MODULES, None).parent.name

    @cached_property
    def _names_on_hub(self) -> list[str]:
        """Kept on disk: without a network, a file that the model lacks looks like one that is not fetched yet."""
        import huggingface_hub

        revision = self._revision
        with self._downloading("the list of files"):
            listing = huggingface_hub.cached_assets_path("nextread", self.model, revision) / "files.txt"
            if not listing.exists():
                names = huggingface_hub.list_repo_files(self.model, revision=revision)
                with FileLock(listing.with_suffix(".lock")):
                    listing.with_suffix(".partial").write_text("\n".join(names), "utf-8")
                    listing.with_suffix(".partial").replace(listing)
            return listing.read_text("utf-8").splitlines()

    def _from_hub(self, name: str, revision: str | None) -> Path:
        import huggingface_hub

        with self._downloading(name):
            # The download function would ask the hub for a newer revision first.
            cached = huggingface_hub.try_to_load_from_cache(self.model, name, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(huggingface_hub.hf_hub_download(self.model, name, revision=revision))

    @contextmanager
    def _downloading(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise UserError(
                f"Could not download {what} of the sentence encoder {self.model} ({type(error).__name__}): "
                "check its name and your connection to Hugging Face, or give a folder that holds the model"
            ) from error
