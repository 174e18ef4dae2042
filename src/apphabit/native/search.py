"""Searching sorted arrays inside kernels."""

from typing import Any

from numpy.typing import NDArray

from apphabit.native import step


@step
def first_at_least(values: NDArray[Any], least: int) -> int:
    """The index of the first of the sorted `values` that is not below `least`, or their number."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < least else (low, middle)
    return low
