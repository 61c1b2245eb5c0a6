"""A signature of a SavedModel as an ONNX graph, so that a worker runs it without TensorFlow.

It knows the operations that our networks use. tf2onnx lacks one of them, and takes seconds for each version.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.tensorflow_stub.dtypes import as_dtype
from tensorboard.util.tensor_util import make_ndarray

from serving.onnx_graph import Graph, Value, element_type

_RENAMED = {
    "AddV2": "Add",
    "BiasAdd": "Add",
    "GatherNd": "GatherND",
    "LogicalAnd": "And",
    "Maximum": "Max",
    "RealDiv": "Div",
    "Select": "Where",
    "SelectV2": "Where",
}
_OF_ONE_NAME = {
    "Equal",
    "Greater",
    "Less",
    "LogSoftmax",
    "Mul",
    "Relu",
    "Shape",
    "Sign",
    "Softmax",
    "Sqrt",
    "Sub",
    "Tile",
}
_REDUCTIONS = {"Sum": "ReduceSum", "Mean": "ReduceMean", "Max": "ReduceMax", "Prod": "ReduceProd"}
_END = np.iinfo(np.int64).max


class Untranslatable(Exception):
    pass


def numpy_type(tensorflow_type: int) -> np.dtype:
    dtype: np.dtype = np.dtype(as_dtype(tensorflow_type).as_numpy_dtype)
    return dtype


def _inner_type(dtype: np.dtype) -> np.dtype:
    """TensorFlow counts in int32, and ONNX in int64."""
    return np.dtype(np.int64) if dtype == np.int32 else dtype


class Translation:
    def __init__(self, graph_def: Any, signature_def: Any) -> None:
        self.graph = Graph()
        self._nodes = {node.name: node for node in graph_def.node}
        self._results: dict[str, list[Value]] = {}
        self._largest_constant = 1
        for name, info in signature_def.inputs.items():
            dtype, sizes = (
                numpy_type(info.dtype),
                [dim.size if dim.size >= 0 else None for dim in info.tensor_shape.dim],
            )
            given = self._cast(self.graph.input(name, dtype, sizes), _inner_type(dtype))
            self._results[info.name.partition(":")[0]] = [given]
        self.outputs = {
            name: self._cast(self._value(info.name), numpy_type(info.dtype))
            for name, info in signature_def.outputs.items()
        }

    def _value(self, tensor: str) -> Value:
        name, _, number = tensor.partition(":")
        if name not in self._results:
            if (node := self._nodes.get(name)) is None:
                raise Untranslatable(name)  # one that only has to run first
            result = self._translated(node.op, node.attr, [self._value(name) for name in node.input])
            self._results[name] = [*result] if isinstance(result, tuple) else [result]
        return self._results[name][int(number or 0)]

    def _translated(self, operation: str, attributes: Any, inputs: list[Any]) -> Value | tuple[Value, ...]:
        graph = self.graph
        match operation, *inputs:
            case ("Const",):
                constant = np.asarray(make_ndarray(attributes["value"].tensor))
                self._largest_constant = max(self._largest_constant, constant.size)
                return constant.astype(_inner_type(constant.dtype))
            case "Identity", value:
                return value
            case "Fill", shape, value:
                return graph("Expand", value, shape)
            case _ if operation in _OF_ONE_NAME or operation in _RENAMED:
                return graph(_RENAMED.get(operation, operation), *inputs)
            case _, value, np.ndarray() as axes if operation in _REDUCTIONS:
                return graph(_REDUCTIONS[operation], value, axes.ravel(), keepdims=attributes["keep_dims"].b)
            case "Any", value, np.ndarray() as axes:
                most = graph(
                    "ReduceMax", self._cast(value, np.float32), axes.ravel(), keepdims=attributes["keep_dims"].b
                )
                return self._cast(most, np.bool_)
            case "Square", value:
                return graph("Mul", value, value)
            case "Rsqrt", value:
                return graph("Reciprocal", graph("Sqrt", value))
            case "NotEqual", left, right:
                return graph("Not", graph("Equal", left, right))
            case "DivNoNan", left, right:
                return graph("Where", graph("Equal", right, 0.0), 0.0, graph("Div", left, right))
            case "Cast", value:
                return self._cast(value, _inner_type(numpy_type(attributes["DstT"].type)))
            case "MatMul" | "BatchMatMulV2", left, right:
                first, second = ("transpose_a", "transpose_b") if operation == "MatMul" else ("adj_x", "adj_y")
                turned = {"transA": attributes[first].b, "transB": attributes[second].b}
                if any(turned.values()):
                    return graph("com.microsoft.FusedMatMul", left, right, **turned)
                return graph("MatMul", left, right)
            case "Einsum", *operands:
                return graph("Einsum", *operands, equation=attributes["equation"].s)
            case "Conv2D", value, filters if _is_plain_convolution(attributes):
                value, filters = (
                    graph("Transpose", value, perm=[0, 3, 1, 2]),
                    graph("Transpose", filters, perm=[3, 2, 0, 1]),
                )
                return graph("Transpose", graph("Conv", value, filters, auto_pad="SAME_UPPER"), perm=[0, 2, 3, 1])
            case "Reshape", value, shape:
                return graph("Reshape", value, shape, allowzero=1)
            case "Transpose", value, np.ndarray() as order:
                return graph("Transpose", value, perm=order.tolist())
            case "ExpandDims", value, np.ndarray() as axis:
                return graph("Unsqueeze", value, axis.ravel())
            case "Squeeze", value if attributes["squeeze_dims"].list.i:
                return graph("Squeeze", value, [*attributes["squeeze_dims"].list.i])
            case "ConcatV2", *parts, np.ndarray() as axis if not any(isinstance(part, str) for part in parts):
                return np.concatenate(parts, int(axis))  # ONNX wants some arguments as constants
            case "ConcatV2", *parts, np.ndarray() as axis:
                return graph("Concat", *parts, axis=int(axis))
            case "Pack", *parts:
                along = attributes["axis"].i
                return graph("Concat", *(graph("Unsqueeze", part, [along]) for part in parts), axis=along)
            case "Unpack", value:
                return tuple(graph("Gather", value, i, axis=attributes["axis"].i) for i in range(attributes["num"].i))
            case "Pad", value, np.ndarray() as widths:
                return graph("Pad", value, widths.T.ravel()) if widths.any() else value
            case "StridedSlice", value, np.ndarray() as starts, np.ndarray() as ends, np.ndarray() as steps:
                return self._sliced(value, attributes, starts, ends, steps)
            case "GatherV2", value, places, np.ndarray() as axis if not attributes["batch_dims"].i:
                return graph("Gather", value, places, axis=int(axis))
            case "GatherV2", value, places, np.ndarray() as axis if attributes["batch_dims"].i == axis:
                return graph("GatherND", value, graph("Unsqueeze", places, [-1]), batch_dims=int(axis))
            case "ScatterNd", places, values, shape:
                zeros = graph("Expand", np.zeros((), _inner_type(numpy_type(attributes["T"].type))), shape)
                return graph("ScatterND", zeros, places, values, reduction="add")
            case "MatrixBandPart", value, np.ndarray() as below, np.ndarray() as above if below < 0 <= above:
                return graph("Trilu", value, above, upper=False)
            case "Where", condition:
                return graph("Transpose", graph("NonZero", condition))
            case "Cumsum", value, axis:
                return graph(
                    "CumSum", value, axis, exclusive=attributes["exclusive"].b, reverse=attributes["reverse"].b
                )
            case "TopKV2", value, most:
                return tuple(
                    graph.several(2, "TopK", value, graph("Reshape", most, [1]), sorted=attributes["sorted"].b)
                )
            case "LowerBound", ascending, values:
                return self._places_among(graph("Squeeze", ascending, [0]), values)
        raise Untranslatable(operation)

    def _cast(self, value: Value, dtype: Any) -> str:
        return self.graph("Cast", value, to=element_type(dtype))

    def _sliced(self, value: Value, attributes: Any, *bounds: NDArray[np.int64]) -> Value:
        """Axes after an ellipsis are counted from the end, so no rank needs to be known."""
        starts, ends, steps = (bound.tolist() for bound in bounds)
        open_start, open_end, ellipsis, added, dropped = (
            [bool(attributes[f"{name}_mask"].i >> i & 1) for i in range(len(starts))]
            for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
        )
        if set(steps) != {1}:
            raise Untranslatable("StridedSlice with steps")

        def axes(is_absent: list[bool], is_wanted: Callable[[int], bool]) -> Iterator[tuple[int, int]]:
            for i in range(len(starts)):
                if not is_absent[i] and not ellipsis[i] and is_wanted(i):
                    yield i, -is_absent[i:].count(False) if any(ellipsis[:i]) else is_absent[:i].count(False)

        for i, axis in axes(added, lambda i: dropped[i] or not (open_start[i] and open_end[i])):
            end = (starts[i] + 1 or _END) if dropped[i] else _END if open_end[i] else ends[i]
            value = self.graph("Slice", value, [0 if open_start[i] and not dropped[i] else starts[i]], [end], [axis])
        for operation, found in (
            ("Squeeze", axes(added, dropped.__getitem__)),
            ("Unsqueeze", axes(dropped, added.__getitem__)),
        ):
            if chosen := [axis for _, axis in found]:
                value = self.graph(operation, value, chosen)
        return value

    def _places_among(self, ascending: str, values: Value) -> str:
        """A binary search in a constant, which ONNX lacks."""
        graph = self.graph
        size, places = graph("Size", ascending), graph("Expand", 0, graph("Shape", values))
        for bit in reversed(range(self._largest_constant.bit_length())):
            tried = graph("Min", graph("Add", places, 1 << bit), size)
            places = graph(
                "Where", graph("Less", graph("Gather", ascending, graph("Sub", tried, 1)), values), tried, places
            )
        return places


def _is_plain_convolution(attributes: Any) -> bool:
    steps = {*attributes["strides"].list.i, *attributes["dilations"].list.i}
    return (attributes["padding"].s, attributes["data_format"].s, steps) == (b"SAME", b"NHWC", {1})
