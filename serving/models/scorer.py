"""Running a version of the exported model, in this process or in TF Serving."""

from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]


class ScorerUnavailable(Exception):
    """The version did not answer: it is not loaded, its server is down, or it refused the inputs."""


class Scorer(Protocol):
    def load(self, version: int) -> None:
        """Blocks until the version answers. Other threads may call other versions meanwhile."""

    def unload(self, version: int) -> None:
        """Frees what this process holds for the version, if anything."""

    def call(self, version: int, signature: str, inputs: Mapping[str, NDArray[Any]]) -> Tensors:
        """The inputs must have exactly the signature's names and types."""
