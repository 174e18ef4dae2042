"""Arrays laid out for `lanes`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apphabit.native.lanes import WIDTH

CACHE_LINE = 64
_FLOATS_A_CACHE_LINE = CACHE_LINE // 4


def padded(length: int) -> int:
    """The next length that fills whole vector registers."""
    return -(-length // WIDTH) * WIDTH


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line and share none with another array, which another thread may own."""
    size = math.prod(shape)
    room = np.zeros(size + 2 * _FLOATS_A_CACHE_LINE, np.float32)
    start = -room.ctypes.data // room.itemsize % _FLOATS_A_CACHE_LINE
    return room[start : start + size].reshape(shape)


def aligned(array: NDArray[Any]) -> NDArray[np.float32]:
    """A copy in `aligned_zeros`."""
    copy = aligned_zeros(*array.shape)
    copy[:] = array
    return copy
