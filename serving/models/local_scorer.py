"""SavedModels run in this process.

ONNX Runtime runs them, since TensorFlow takes seconds to import, 300 MiB, and milliseconds for each new size of batch.
TensorFlow is left with the versions that cannot be translated, as another release of Keras may export them.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from serving.models.batches import in_halves
from serving.models.scorer import ScorerUnavailable, Tensors
from serving.models.translation import Translation, Untranslatable, numpy_type

log = logging.getLogger(__name__)

_META_GRAPHS = 2  # the field of a SavedModel, whose own message type comes only with TensorFlow

type _Run = Callable[[Mapping[str, NDArray[Any]]], Sequence[NDArray[Any]]]


class LocalScorer:
    """Runs `folder/<version>/` on the CPU, in the caller's thread, with a second for large batches."""

    def __init__(self, folder: Path, on_one_core: bool = False) -> None:
        self._folder = folder
        self._helper = None if on_one_core else ThreadPoolExecutor(1, "scorer")
        self._versions: dict[int, dict[str, _Signature]] = {}

    def load(self, version: int) -> None:
        if version not in self._versions:
            path = self._folder / str(version)
            try:
                self._versions[version] = _load(path)
            except Exception as error:  # neither runtime's errors have a common kind
                raise ScorerUnavailable(f"Cannot load the model in {path}: {_in_brief(error)}") from error

    def unload(self, version: int) -> None:
        self._versions.pop(version, None)  # the session closes once the last call in flight lets go of it

    def call(self, version: int, signature: str, inputs: Mapping[str, NDArray[Any]]) -> Tensors:
        run = self._versions.get(version, {}).get(signature)
        if run is None:
            raise ScorerUnavailable(f"Model version {version} is not loaded, or has no signature {signature}")
        return in_halves(run, inputs, self._helper) if self._helper else run(inputs)


class _Signature:
    def __init__(self, definition: Any, run: _Run) -> None:
        self._inputs = {name: numpy_type(info.dtype) for name, info in definition.inputs.items()}
        self._outputs = sorted(definition.outputs)
        self._run = run

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> Tensors:
        if {name: array.dtype for name, array in inputs.items()} != self._inputs:
            expected = ", ".join(f"{name} as {dtype}" for name, dtype in sorted(self._inputs.items()))
            raise ScorerUnavailable(f"The model takes {expected}")
        try:
            return dict(zip(self._outputs, self._run(inputs), strict=True))
        except Exception as error:
            raise ScorerUnavailable(f"The model failed: {_in_brief(error)}") from error


def _load(path: Path) -> dict[str, _Signature]:
    fields = UnknownFieldSet(Empty.FromString((path / "saved_model.pb").read_bytes()))
    [model] = [MetaGraphDef.FromString(field.data) for field in fields if field.field_number == _META_GRAPHS]
    definitions = {name: definition for name, definition in model.signature_def.items() if not name.startswith("__")}
    try:
        return {name: _Signature(each, _translated(model.graph_def, each)) for name, each in definitions.items()}
    except Untranslatable as operation:
        log.info("%s has the operation %s, so TensorFlow runs it", path, operation)
        from serving.models.tensorflow_session import Session

        session = Session(path)
        return {name: _Signature(each, session.runner(each)) for name, each in definitions.items()}


def _translated(graph_def: Any, definition: Any) -> _Run:
    translation = Translation(graph_def, definition)
    outputs = [value for _, value in sorted(translation.outputs.items())]
    return partial(translation.graph.session(outputs).run, outputs)


def _in_brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
