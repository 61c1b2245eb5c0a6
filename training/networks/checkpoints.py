"""A network's weights and its optimiser's state, in Keras's own files inside a model version."""

import logging
from pathlib import Path
from typing import Any

import keras
import numpy as np

from serving.models.versions import EXTRAS, FORMAT_1_CHECKPOINT

log = logging.getLogger(__name__)


class NetworkCheckpoint(keras.Model):  # type: ignore[misc]
    def __init__(self, name: str, network: Any, optimiser: Any) -> None:
        super().__init__(name=name)
        self.network, self.optimizer, self.built = network, optimiser, True
        self._initial = tuple(variable.numpy() for variable in self._everything())

    def write(self, folder: Path) -> None:
        self.save_weights(self._file_in(folder))

    def read(self, folder: Path | None) -> bool:
        """If the version lacks this network, or holds it in other sizes, it starts afresh and this gives False."""
        try:
            if folder and self._file_in(folder).exists():
                self.load_weights(self._file_in(folder))
                return True
            if numbered := self._of_format_1(folder):
                self._assign(numbered)
                return True
        except ValueError as error:
            log.warning("The %s network starts afresh, as that of %s does not fit: %.200s", self.name, folder, error)
        self.reset()
        return False

    def reset(self) -> None:
        self._assign(self._initial)

    def is_finite(self) -> bool:
        return all(np.isfinite(variable.numpy()).all() for variable in self._everything())

    def _file_in(self, folder: Path) -> Path:
        return folder / EXTRAS / f"{self.name}.weights.h5"

    def _of_format_1(self, folder: Path | None) -> list[np.ndarray]:
        """It numbered them in order."""
        if not folder or not (folder / FORMAT_1_CHECKPOINT).exists():
            return []
        with np.load(folder / FORMAT_1_CHECKPOINT) as saved:
            return [saved[key] for key in saved if key.startswith(f"{self.name}/")]

    def _everything(self) -> list[Any]:
        return [*self.network.weights, *self.optimizer.variables]

    def _assign(self, values: Any) -> None:
        for variable, value in zip(self._everything(), values, strict=True):
            variable.assign(value)
