"""SavedModels run in this process the way TF Serving runs them: a session, fed and fetched by signature."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from serving.models.scorer import ScorerUnavailable, Tensors


class LocalScorer:
    """Runs `folder/<version>/` on the CPU."""

    def __init__(self, folder: Path, threads: int = 1) -> None:
        self._folder = folder
        self._threads = threads
        self._versions: dict[int, dict[str, _Signature]] = {}

    def load(self, version: int) -> None:
        if version not in self._versions:
            self._versions[version] = _load(self._folder / str(version), self._threads)

    def unload(self, version: int) -> None:
        self._versions.pop(version, None)  # the session closes once the last call in flight lets go of it

    def call(self, version: int, signature: str, inputs: Mapping[str, NDArray[Any]]) -> Tensors:
        run = self._versions.get(version, {}).get(signature)
        if run is None:
            raise ScorerUnavailable(f"Model version {version} is not loaded, or has no signature {signature}")
        return run(inputs)


class _Signature:
    def __init__(self, session: Any, definition: Any) -> None:
        import tensorflow as tf
        from tensorflow.core.protobuf.config_pb2 import CallableOptions

        self._failure = tf.errors.OpError
        self._inputs = {name: tf.as_dtype(info.dtype).as_numpy_dtype for name, info in definition.inputs.items()}
        self._outputs = list(definition.outputs)
        options = CallableOptions(
            feed=[definition.inputs[name].name for name in self._inputs],
            fetch=[definition.outputs[name].name for name in self._outputs],
        )
        # The public `make_callable` falls back on `run` when there are feeds. This also optimises the graph now.
        self._run = session._make_callable_from_options(options)

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> Tensors:
        if {name: array.dtype for name, array in inputs.items()} != self._inputs:
            expected = ", ".join(f"{name} as {dtype.__name__}" for name, dtype in sorted(self._inputs.items()))
            raise ScorerUnavailable(f"The model takes {expected}")
        try:
            return dict(zip(self._outputs, self._run(*[inputs[name] for name in self._inputs]), strict=True))
        except self._failure as error:
            raise ScorerUnavailable(f"The model failed: {' '.join(error.message.split())[:300]}") from error


def _load(path: Path, threads: int) -> dict[str, _Signature]:
    # Without this the first session's thread count would bind the whole process, training included.
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
    import tensorflow as tf
    from tensorflow.python.saved_model.loader_impl import SavedModelLoader

    config = tf.compat.v1.ConfigProto(
        device_count={"GPU": 0},
        intra_op_parallelism_threads=threads,
        inter_op_parallelism_threads=-1,  # in the caller's thread
    )
    try:
        session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        definitions = SavedModelLoader(str(path)).load(session, [tf.saved_model.SERVING]).signature_def
        return {name: _Signature(session, definitions[name]) for name in definitions if not name.startswith("__")}
    except (OSError, RuntimeError, ValueError, tf.errors.OpError) as error:
        raise ScorerUnavailable(f"Cannot load the model in {path}: {' '.join(str(error).split())[:300]}") from error
