"""Array types, growth, and the compiler settings of the per-pageview loops."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import xxhash
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Rows = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Records = NDArray[Any]


# Numba's cache misses a change to a kernel that another file calls, so each state of the code has a cache of its own.
_PACKAGE = Path(__file__).parent
_DIGEST = xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py"))))
_config: Any = numba.config
_config.CACHE_DIR = str(Path(_config.CACHE_DIR or _PACKAGE / "__pycache__", _DIGEST))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a loop that allocates nothing, which lets Numba drop its reference counting.

    It keeps the GIL: getting that back from a busy thread takes far longer than the loop.
    """
    vectorised_sums = {"reassoc", "contract", "arcp"}
    options: dict[str, Any] = {"cache": True, "error_model": "numpy", "fastmath": vectorised_sums, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


def grown[Scalar: np.generic](array: NDArray[Scalar], length: int, fill: float = 0) -> NDArray[Scalar]:
    """The array itself if it has `length` rows, else a copy with room to spare."""
    if length <= len(array):
        return array
    shape = (1 << (length - 1).bit_length(), *array.shape[1:])
    larger = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)  # zeros take no memory yet
    larger[: len(array)] = array
    return larger
