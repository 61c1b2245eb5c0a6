"""A SavedModel whose weights are constants.

TensorFlow then does all arithmetic on weights once, as it loads the model, and no call has to read a variable.
`tf.saved_model.save` scores as fast, but is several times slower to write and to load, which every retraining pays.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


class Signature(NamedTuple):
    function: Callable[..., dict[str, Any]]
    inputs: dict[str, tf.TensorSpec]


def write_saved_model(folder: Path, signatures: Mapping[str, Signature], weights: Sequence[Any]) -> None:
    values = [weight.numpy() for weight in weights]
    model = SavedModel(saved_model_schema_version=1)
    meta_graph = model.meta_graphs.add(meta_info_def={"tags": [tf.saved_model.SERVING]})

    def define() -> None:
        with keras.StatelessScope(zip(weights, map(tf.constant, values), strict=True)):
            for name, (function, specs) in signatures.items():
                inputs = {
                    key: tf.raw_ops.Placeholder(dtype=spec.dtype, shape=spec.shape) for key, spec in specs.items()
                }
                definition = meta_graph.signature_def[name]
                definition.method_name = tf.saved_model.PREDICT_METHOD_NAME
                _describe(inputs, definition.inputs)
                _describe(function(**inputs), definition.outputs)

    traced = tf.function(define, autograph=False).get_concrete_function()
    meta_graph.graph_def.CopyFrom(traced.graph.as_graph_def())
    (folder / tf.saved_model.SAVED_MODEL_FILENAME_PB).write_bytes(model.SerializeToString())


def _describe(tensors: Mapping[str, Any], infos: Any) -> None:
    for key, tensor in tensors.items():
        infos[key].name, infos[key].dtype = tensor.name, tensor.dtype.as_datatype_enum
        infos[key].tensor_shape.CopyFrom(tensor.shape.as_proto())
