"""A SavedModel run the way TF Serving runs it: a session, fed and fetched by signature."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.python.saved_model.loader_impl import SavedModelLoader


class Session:
    def __init__(self, path: Path) -> None:
        # Without this the first session's thread count would bind the whole process, training included.
        os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
        config = tf.compat.v1.ConfigProto(
            device_count={"GPU": 0},
            intra_op_parallelism_threads=1,
            inter_op_parallelism_threads=-1,  # in the caller's thread
        )
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        SavedModelLoader(str(path)).load(self._session, [tf.saved_model.SERVING])

    def runner(self, definition: Any) -> Callable[[Mapping[str, NDArray[Any]]], Sequence[NDArray[Any]]]:
        """It gives the outputs in the order of their names."""
        names = list(definition.inputs)
        options = CallableOptions(
            feed=[definition.inputs[name].name for name in names],
            fetch=[definition.outputs[name].name for name in sorted(definition.outputs)],
        )
        # The public `make_callable` falls back on `run` when there are feeds. This also optimises the graph now.
        run = self._session._make_callable_from_options(options)
        return lambda inputs: run(*[inputs[name] for name in names])
