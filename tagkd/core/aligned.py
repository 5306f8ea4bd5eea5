"""NumPy arrays that JAX can use on a CPU without a copy: they start at a multiple of 64 bytes."""

import math

import numpy as np
from numpy.typing import DTypeLike

_ALIGNMENT = 64


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """As `np.empty`, which aligns to 16 bytes alone."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(dtype).reshape(shape)


def copy(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy in row order."""
    copied = empty(array.shape, dtype)
    copied[...] = array
    return copied
