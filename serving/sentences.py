"""Texts to unit vectors, by a pretrained sentence encoder."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from serving.encoder_files import WEIGHTS, EncoderFiles
from serving.sentence_cache import SentenceCache

if TYPE_CHECKING:
    from serving.bert import Bert

MAX_TOKENS = 64
_THREADS = 4
_TEXTS_PER_SAVE = 256  # the most work that an interruption loses


def download(model: str) -> None:
    """Fetches whatever the model still lacks, with progress."""
    files = EncoderFiles(model)
    files.tokenizer()
    for folder in (files.bert_folder, *files.dense_activations):
        files.weights(folder)


class SentenceEncoder:
    """`model` is a Hugging Face name or a folder. It is not downloaded or loaded until a text misses the cache."""

    def __init__(self, model: str, cache_dir: Path) -> None:
        self._model = model
        self._cache = SentenceCache(cache_dir / "sentences.sqlite", f"{_identity(model)} {MAX_TOKENS}")

    @property
    def dimensions(self) -> int:
        return self._files.dimensions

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
            vectors = dict(zip(texts, pool.map(self._bert.encode, texts), strict=True))
        self._cache.store(vectors)
        return vectors

    @cached_property
    def _files(self) -> EncoderFiles:
        return EncoderFiles(self._model)

    @cached_property
    def _bert(self) -> "Bert":
        from serving.bert import Bert  # imports TensorFlow, which takes seconds

        return Bert(self._files, MAX_TOKENS)


def _identity(model: str) -> str:
    """A folder's model can be replaced under the same name, so the dates of its weights are part of what it is."""
    folder = Path(model).resolve()
    if not folder.is_dir():
        return model
    return f"{folder} {sorted(path.stat().st_mtime_ns for path in folder.rglob(WEIGHTS))}"
