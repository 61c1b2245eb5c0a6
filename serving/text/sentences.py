"""Texts to unit vectors, by a pretrained sentence encoder."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from serving.text.encoder_config import EncoderConfig
from serving.text.encoder_files import TOKENIZER, WEIGHTS, EncoderFiles
from serving.text.sentence_cache import SentenceCache
from serving.text.settings import DEFAULT_ENCODER

if TYPE_CHECKING:
    from serving.text.bert import Bert

MAX_TOKENS = 64
_THREADS = min(os.process_cpu_count() or 1, 4)
_TEXTS_PER_SAVE = 1024  # the most work that an interruption loses


def download(model: str) -> None:
    """Fetches whatever the model still lacks, with progress."""
    files = EncoderFiles(model)
    config = EncoderConfig(files)
    files.path(config.bert_folder, TOKENIZER)
    for folder in (config.bert_folder, *config.dense):
        files.path(folder, WEIGHTS)


class SentenceEncoder:
    """`model` is a Hugging Face name or a folder. It is not downloaded or loaded until a text misses the cache."""

    def __init__(self, model: str, cache_dir: Path, prefix: str | None = None) -> None:
        """`prefix` goes before every text, in place of the model's default prompt."""
        self._files = EncoderFiles(model)
        self._prefix = prefix
        self._cache = SentenceCache(cache_dir / "sentences.sqlite", cache_name(model, prefix))

    @property
    def dimensions(self) -> int:
        return self._config.dimensions

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, dimensions]. An empty text gives zeros. No vector depends on the other texts of the call."""
        distinct = [text for text in dict.fromkeys(texts) if text]
        vectors = self._cache.find(distinct) if distinct else {}
        missing = [text for text in distinct if text not in vectors]
        for start in range(0, len(missing), _TEXTS_PER_SAVE):
            vectors |= self._compute(missing[start : start + _TEXTS_PER_SAVE])
        result = np.zeros((len(texts), len(vectors[distinct[0]]) if distinct else self.dimensions), np.float32)
        for row, text in enumerate(texts):
            if text:
                result[row] = vectors[text]
        return result

    def _compute(self, texts: list[str]) -> dict[str, NDArray[np.float32]]:
        with ThreadPoolExecutor(_THREADS) as pool:
            vectors = self._bert.encode(texts, pool)
        self._cache.store(vectors)
        return vectors

    @cached_property
    def _config(self) -> EncoderConfig:
        return EncoderConfig(self._files)

    @cached_property
    def _bert(self) -> Bert:
        from serving.text.bert import Bert

        prompt = self._config.default_prompt if self._prefix is None else self._prefix
        return Bert(self._files, self._config, prompt, MAX_TOKENS, in_bytes=self._files.model == DEFAULT_ENCODER)


def cache_name(model: str, prefix: str | None) -> str:
    """Under the short name, 0.1 stored vectors that ignored some settings of a model. The default one has none."""
    name = f"{_identity(model)} {MAX_TOKENS}"
    return name if model == DEFAULT_ENCODER and not prefix else f"{name} prefix={prefix!r}"


def _identity(model: str) -> str:
    """A folder's model can be replaced under the same name, so the dates of its files are part of what it is."""
    folder = Path(model).resolve()
    if not folder.is_dir():
        return model
    paths = sorted([*folder.rglob(WEIGHTS), *folder.rglob("*.json")])
    return f"{folder} {[path.stat().st_mtime_ns for path in paths]}"
