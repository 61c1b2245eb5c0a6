"""Builds a graph operation by operation, and runs it in ONNX Runtime."""

from itertools import count
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import DTypeLike, NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

type Value = str | NDArray[Any] | int | float | list[int]  # the name of a result, or a constant

_OPERATORS = {"": 21, "com.microsoft": 1}
_FILE_FORMAT = 10
_SLOWER = ["SkipLayerNormFusion"]  # than the two operations that it joins
_ONLY_FATAL = 4  # it would also log each error that it raises

onnxruntime.disable_telemetry_events()


class Graph:
    def __init__(self) -> None:
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._names = (f"v{number}" for number in count())

    def input(self, name: str, dtype: DTypeLike, shape: list[int | None] | None) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def __call__(self, operation: str, *inputs: Value, **attributes: Any) -> str:
        return self.several(1, operation, *inputs, **attributes)[0]

    def several(self, results: int, operation: str, *inputs: Value, **attributes: Any) -> list[str]:
        """ONNX Runtime's own operations are named as `com.microsoft.Gelu`."""
        outputs, (domain, _, kind) = [next(self._names) for _ in range(results)], operation.rpartition(".")
        self._nodes.append(helper.make_node(kind, [*map(self.name_of, inputs)], outputs, domain=domain, **attributes))
        return outputs

    def name_of(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if type(value) is float else None)
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def session(self, outputs: list[str]) -> onnxruntime.InferenceSession:
        """It runs in the caller's thread, without the GIL."""
        results = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(outputs)]
        model = helper.make_model(
            helper.make_graph(self._nodes, "graph", self._inputs, results, self._constants),
            opset_imports=[helper.make_opsetid(*operators) for operators in _OPERATORS.items()],
            ir_version=_FILE_FORMAT,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _ONLY_FATAL
        options.enable_mem_pattern = False  # it would keep a plan for every size of input that it ever sees
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER
        )


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
