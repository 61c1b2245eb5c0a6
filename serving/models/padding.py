"""TensorFlow spends 2 to 4 ms on compiling for a size that it has not seen lately, and keeps only about 40 sizes."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serving.models.scorer import Tensors

_SIZES = (1, 2, 4, 8, 12, 16, 24, 32, 48, 62, 94, 126, 158, 206, 250)  # the large ones avoid multiples of 16
_PLANES = ("features", "affinities", "showings", "text")  # [planes, lists, width]
_SHARED = ("vectors", "explained")


def in_few_sizes(run: Callable[[Tensors], Tensors], inputs: Mapping[str, NDArray[Any]]) -> Tensors:
    """Adds empty lists to a scoring request, and drops their scores."""
    count = len(inputs.get("candidates", ()))
    if not 0 < count < _SIZES[-1]:
        return run(dict(inputs))
    blanks = _SIZES[bisect_left(_SIZES, count)] - count

    def padded(name: str, array: NDArray[Any]) -> NDArray[Any]:
        return np.pad(array, [(0, blanks * (axis == (name in _PLANES))) for axis in range(array.ndim)])

    outputs = run(
        {name: array if name in _SHARED or not blanks else padded(name, array) for name, array in inputs.items()}
    )
    return {name: array[:, :count] if name in _PLANES else array[:count] for name, array in outputs.items()}
