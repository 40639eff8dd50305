"""The two matrix products of a linear model, each by the quickest route for its input."""

from collections.abc import Iterator

import numpy as np

from spamnb.estimators.inputs import Matrix, SparseMatrix
from spamnb.rows import Array

# Up to here, a product for each class beats one product for them all.
_FEW_SPARSE_CLASSES = 2
_FEW_DENSE_CLASSES = 4
_BLOCK = 2**16  # This many values stay in the processor's cache until they are used.


def sums_by_class(X: Matrix, classes: Array, weights: Array, n_classes: int) -> Array:
    """The weighted sum of each class's rows, shaped (classes, features)."""
    n_rows, width = X.shape
    if isinstance(X, SparseMatrix):
        # Each class gets its own run of columns, so the cost does not grow with their number.
        size = n_classes * width
        columns = X.spread((classes * width).astype(np.int32 if size < 2**31 else np.int64))
        columns += X.indices
        side_by_side = SparseMatrix(X.indptr, columns, X.data, size).to_scipy()
        sums: Array = side_by_side.T @ weights
        return sums.reshape(n_classes, width)
    membership = np.zeros((n_rows, n_classes))
    membership[np.arange(n_rows), classes] = weights
    sums = np.zeros((n_classes, width))
    for rows, block in _float_blocks(X):
        sums += membership[rows].T @ block
    return sums


def arrange(slopes: Array) -> Array:
    """Slopes shaped (classes, features), in the memory order that `weighted_sums` reads."""
    return slopes if len(slopes) <= _FEW_SPARSE_CLASSES else np.asfortranarray(slopes)


def weighted_sums(X: Matrix, slopes: Array) -> Array:
    """`X @ slopes.T`."""
    if isinstance(X, SparseMatrix):
        matrix = X.to_scipy()
        if len(slopes) <= _FEW_SPARSE_CLASSES:
            return np.column_stack([matrix @ own for own in slopes])
        sums: Array = matrix @ slopes.T
        return sums
    if len(slopes) > _FEW_DENSE_CLASSES or X.size <= _BLOCK:
        return np.concatenate([block @ slopes.T for _, block in _float_blocks(X)])
    # Stored class by class, which speeds up the later steps too: NumPy is slow on short rows.
    by_class, slopes = np.empty((len(slopes), len(X))), np.ascontiguousarray(slopes)
    for rows, block in _float_blocks(X, is_reread=True):
        for own, out in zip(slopes, by_class, strict=True):
            np.matmul(block, own, out=out[rows])
    return by_class.T


def _float_blocks(X: Array, *, is_reread: bool = False) -> Iterator[tuple[slice, Array]]:
    """Runs of rows as floats, which the fast matrix routines need."""
    # At least 32 rows, or a wide X would spend its time reading the other operand.
    step = len(X) if X.dtype == np.float64 and not is_reread else max(32, _BLOCK // X.shape[1])
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, X[rows].astype(np.float64, copy=False)
