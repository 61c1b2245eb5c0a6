"""Array types, growth, and the compiler settings of the per-pageview loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Rows = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Records = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Scalar = TypeVar("_Scalar", bound=np.generic)


def kernel(function: _Function) -> _Function:
    """Compiles a loop that allocates nothing, which lets Numba drop its reference counting.

    Numba's cache does not notice a change to a kernel that is called from another file: delete `__pycache__` then.
    """
    options: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(_Function, numba.njit(**options)(function))


def grown(array: NDArray[_Scalar], length: int, fill: float = 0) -> NDArray[_Scalar]:
    """The array itself if it has `length` rows, else a copy with room to spare."""
    if length <= len(array):
        return array
    larger = np.full((1 << (length - 1).bit_length(), *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger
