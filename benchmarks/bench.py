"""What the benchmarks share: the options, the events and the trained model."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.sizes import Sizes
from benchmarks.workload import Workload, as_file_options
from messages.errors import UserError
from messages.events import stable_key
from nextread.settings import load_settings
from ranking.registry import BUILT_IN
from replay.newsroom import generate
from serving.models.versions import ModelFolder, ModelInputs
from serving.text.texts import sentence_encoder, text_of
from tests.running import nextread

log = logging.getLogger(__name__)


@dataclass
class Bench:
    sizes: Sizes
    repeats: int
    work_dir: Path
    log_folder: Path | None = None
    gorse: str | None = None
    tf_serving: str | None = None
    peer_python: str | None = None
    shows_pages: bool = False  # the warm-up has impressions, so the model has a page ranker

    @cached_property
    def workload(self) -> Workload:
        return Workload(self.log, self.sizes.warm_up, self.shows_pages)

    @cached_property
    def log(self) -> Path:
        folder = self.log_folder or self.work_dir / f"generated-{self.sizes.generated_readers}"
        if not self.log_folder and not (folder / "pageviews.parquet").exists():
            generate(readers=self.sizes.generated_readers).write(folder)
        return folder

    @cached_property
    def models(self) -> ModelFolder:
        """Trained on the warm-up, and again only if that, the features or the settings change."""
        training, warm_up = load_settings().training, self.workload.warm_up
        identity = stable_key(f"{warm_up[-1]} {len(warm_up)} {self.sizes.effort} {training} {ModelInputs.of(BUILT_IN)}")
        folder = self.work_dir / f"models-{identity:x}"
        if not folder.exists():
            log.info("Training a model into %s", folder)
            with self.scratch() as scratch:
                # Two runs: the ranker learns to use text scores only once an earlier version has given some.
                first_run = {"NEXTREAD_TRAINING__FIRST_AFTER_PAGEVIEWS": str(self.sizes.warm_up * 2 // 3)}
                options = *as_file_options(warm_up, scratch), "--model-dir", scratch / "models"
                self.command("train", *options, env=first_run)
                shutil.move(scratch / "models", folder)
        # A log at full speed brings a day's articles in seconds, which no sentence encoder is sized for.
        texts = (text_of(article, training.text) for article in self.workload.articles)
        sentence_encoder(training.text).encode([text.sentence for text in texts if text])
        return ModelFolder(folder)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.work_dir, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def command(self, *arguments: object, env: dict[str, str] | None = None) -> str:
        """Runs `nextread`, and returns its standard error."""
        result = nextread(*arguments, env={"NEXTREAD_TRAINING__EFFORT": str(self.sizes.effort)} | (env or {}))
        if result.returncode:
            raise UserError(f"nextread {arguments[0]} failed: {result.stderr[-2000:]}")
        return str(result.stderr)
