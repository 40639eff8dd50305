"""Sparse rows in CSR layout. SciPy would double the start-up time of a mail pipe."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = np.ndarray

# Features are hashed into this many columns. Ledgers store them, so it is part of their format.
COLUMN_BITS = 22
N_FEATURES = 1 << COLUMN_BITS
# The filter's two classes.
HAM, SPAM = 0, 1
LABELS = ("ham", "spam")


class Rows:
    """Row i has the values `data[indptr[i]:indptr[i + 1]]`, in the columns named by `indices`."""

    __slots__ = ("data", "indices", "indptr")

    def __init__(self, indptr: Array, indices: Array, data: Array) -> None:
        self.indptr = indptr
        self.indices = indices
        self.data = data

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def row(self, i: int) -> Rows:
        start, end = self.indptr[i], self.indptr[i + 1]
        return Rows(np.array([0, end - start]), self.indices[start:end], self.data[start:end])

    def spread(self, per_row: Array) -> Array:
        """Repeat each row's value once for each of its entries."""
        return per_row.repeat(self.indptr[1:] - self.indptr[:-1], axis=-1)

    def sum(self, per_entry: Array) -> Array:
        """Add up the last axis, row by row."""
        starts = self.indptr[:-1]
        if len(starts) == 1 and per_entry.size:
            return np.add.reduceat(per_entry, starts, axis=-1)
        filled = starts < self.indptr[1:]
        sums = np.zeros((*per_entry.shape[:-1], len(self)))
        sums[..., filled] = np.add.reduceat(per_entry, starts[filled], axis=-1)
        return sums


def offsets(lengths: Sequence[int] | Array) -> Array:
    """Where each of a run of pieces starts, followed by where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=starts[1:], dtype=np.intp)
    return starts
