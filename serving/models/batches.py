"""Scoring requests and their answers as batches of lists, each of which is scored apart from the others."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serving.models.scorer import Tensors

_SIZES = (1, 2, 4, 8, 12, 16, 24, 32, 48, 62, 94, 126, 158, 206, 250)  # the large ones avoid multiples of 16
_FEWEST_HALVED = 100  # a call costs as much as four lists
_PLANES = ("features", "affinities", "showings", "text")  # [planes, lists, width]
_SHARED = ("vectors", "explained")

type _Inputs = Mapping[str, NDArray[Any]]


def in_few_sizes(run: Callable[[Tensors], Tensors], inputs: _Inputs) -> Tensors:
    """Adds empty lists to a scoring request, and drops their scores.

    TensorFlow spends 2 to 4 ms on compiling for a size that it has not seen lately, and keeps only about 40 sizes.
    """
    count = len(inputs.get("candidates", ()))
    if not 0 < count < _SIZES[-1]:
        return run(dict(inputs))
    blanks = _SIZES[bisect_left(_SIZES, count)] - count

    def padded(name: str, array: NDArray[Any]) -> NDArray[Any]:
        return np.pad(array, [(0, blanks * (axis == _axis_of_lists(name))) for axis in range(array.ndim)])

    outputs = run(
        {name: array if name in _SHARED or not blanks else padded(name, array) for name, array in inputs.items()}
    )
    return _lists_in(outputs, slice(count))


def in_halves(run: Callable[[_Inputs], Tensors], inputs: _Inputs, helper: Executor) -> Tensors:
    """The helper scores half of a large batch, unless it has not even begun when the first half is done."""
    count = len(inputs.get("candidates", ()))
    if count < _FEWEST_HALVED:
        return run(inputs)

    def score(lists: slice) -> Tensors:
        return run(_lists_in(inputs, lists))

    later = slice(count // 2, count)
    helping = helper.submit(score, later)
    halves = score(slice(later.start)), score(later) if helping.cancel() else helping.result()
    return {name: np.concatenate([half[name] for half in halves], _axis_of_lists(name)) for name in halves[0]}


def _axis_of_lists(name: str) -> int:
    return int(name in _PLANES)


def _lists_in(tensors: _Inputs, lists: slice) -> Tensors:
    """Copied here, as ONNX Runtime would do it while holding the GIL."""
    return {
        name: array if name in _SHARED else np.ascontiguousarray(array[:, lists] if name in _PLANES else array[lists])
        for name, array in tensors.items()
    }
