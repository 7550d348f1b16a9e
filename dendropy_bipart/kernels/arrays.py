"""Names for array types, and arrays laid out for vector instructions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Indices = NDArray[Any]
"""Whole numbers in a narrow, unsigned type, which Numba indexes with no check for negatives."""
Bools = NDArray[np.bool_]
Records = Any
"""A structured array, whose fields kernels read as attributes."""

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""In kernels, makes a narrow or unsigned number fit to be subtracted from or compared with -1."""


def aligned_zeros(*shape: int, dtype: type = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line; a vector that straddles two lines costs two accesses."""
    size = math.prod(shape)
    buffer: NDArray[Any] = np.zeros(size + 16, dtype)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return count + -count % multiple


def pad_columns(array: NDArray[Any], multiple: int, fill: float = 0.0) -> Floats:
    """An aligned copy in doubles, with the last axis filled up to a multiple."""
    *rows, n_columns = array.shape
    padded = aligned_zeros(*rows, round_up(n_columns, multiple))
    padded[..., :n_columns], padded[..., n_columns:] = array, fill
    return padded


def distinct_columns(matrix: Floats) -> tuple[Floats, Ints, Ints]:
    """Return the different columns, which of them each original column is, and how often each occurs."""
    rows = np.ascontiguousarray(matrix.T + 0.0)  # Adding zero turns -0.0 into 0.0.
    keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, which, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return np.ascontiguousarray(rows[first].T), which.astype(np.int64), counts.astype(np.int64)
