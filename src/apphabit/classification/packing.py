"""Tables as byte arrays, so that they can lie in a model file beside the weights."""

import io

import numpy as np
import polars as pl
from numpy.typing import NDArray


def packed(table: pl.DataFrame) -> NDArray[np.uint8]:
    """The bytes of a Parquet file."""
    file = io.BytesIO()
    table.write_parquet(file)
    return np.frombuffer(file.getvalue(), np.uint8)


def unpacked(array: NDArray[np.uint8]) -> pl.DataFrame:
    """The table that was packed."""
    return pl.read_parquet(array.tobytes())
