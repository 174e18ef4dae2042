"""Ridge regression in its dual form, which gives exact leave-one-out predictions for the price of one fit."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from apphabit.classification.learners.maxent import Floats

# A column that more than this share of rows hold is multiplied faster as a dense one.
_DENSE_SHARE = 0.02
_ROWS_A_STEP = 1_000
# Rows of a matrix that is inverted whole, and of a strip of a triangular one that is multiplied at once.
_SMALL, _STRIP = 48, 384


class Solution(NamedTuple):
    """`features.T @ duals` are the weights. `held_out` is each row's prediction from all other rows."""

    duals: Floats
    held_out: Floats


def gram(features: sparse.csr_array) -> Floats:
    """The product of every row with every row."""
    size = features.shape[0]
    common = np.bincount(features.indices, minlength=features.shape[1]) > _DENSE_SHARE * size
    dense, rare = features[:, common].toarray(), features[:, ~common]
    products: Floats = dense @ dense.T
    transposed = rare.T.tocsr()
    for start in range(0, size, _ROWS_A_STEP):
        products[start : start + _ROWS_A_STEP] += (rare[start : start + _ROWS_A_STEP] @ transposed).toarray()
    return products


def solve(products: Floats, targets: Floats, penalty: float) -> Solution:
    """Fit `targets` (row × output) from the rows' `gram` matrix."""
    factor = products.astype(np.float32)
    factor[np.diag_indices_from(factor)] += penalty
    _to_inverse_factor(factor)
    duals = factor.T @ (factor @ targets.astype(np.float32))
    inverse_diagonal = np.einsum("ij,ij->j", factor, factor)
    return Solution(duals, targets - duals / inverse_diagonal[:, None])


def _to_inverse_factor(matrix: Floats) -> None:
    """Overwrite a positive definite matrix with the inverse of its lower Cholesky factor, half by half.

    SciPy's LAPACK holds the GIL, so the folds of a cross-validation would wait for each other. NumPy's products do not.
    """
    if len(matrix) <= _SMALL:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first, below, second = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    _to_inverse_factor(first)
    factor_above = _lower_times(first, below.T)
    second -= factor_above.T @ factor_above
    _to_inverse_factor(second)
    below[:] = -_lower_times(second, _times_lower(factor_above.T, first))
    matrix[:half, half:] = 0


def _lower_times(lower: Floats, other: Floats) -> Floats:
    """`lower @ other`, without most of the zeros above the diagonal."""
    ends = range(_STRIP, len(lower) + _STRIP, _STRIP)
    return np.vstack([lower[end - _STRIP : end, :end] @ other[:end] for end in ends])


def _times_lower(other: Floats, lower: Floats) -> Floats:
    """`other @ lower`, likewise."""
    starts = range(0, len(lower), _STRIP)
    return np.hstack([other[:, start:] @ lower[start:, start : start + _STRIP] for start in starts])
