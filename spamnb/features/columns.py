"""The columns of a feature vector, and what a feature is worth.

Ledgers store column numbers, so everything here is part of the model file's format.
"""

from typing import NamedTuple

import numpy as np

from spamnb.rows import Array, Rows, offsets

COLUMN_BITS = 22
N_FEATURES = 1 << COLUMN_BITS


class Group(NamedTuple):
    """A range of columns that is normalised alone, so that no kind of feature drowns the rest."""

    start: int
    bits: int
    weight: float


WORDS = Group(0, 20, 1.0)
PAIRS = Group(1 << 20, 20, 1.0)
HEADERS = Group(2 << 20, 20, 0.9)
SUBJECT = Group(6 << 19, 19, 1.0)
MARKUP = Group(7 << 19, 19, 0.5)
GROUPS = (WORDS, PAIRS, HEADERS, SUBJECT, MARKUP)

# Keeps a group of two or three features from weighing as much as a whole body.
_SMALL_GROUP = 30
# Values are multiples of a power of two, which floats add and subtract without any residue.
_STEPS = 4096
_STARTS = np.array([group.start for group in GROUPS], np.intp)
_SQUARED_WEIGHTS = np.array([group.weight**2 for group in GROUPS])


def weigh(indptr: Array, columns: Array) -> Rows:
    """Give rows of sorted, distinct columns their values. Each row gets a length of 1."""
    n_rows = len(indptr) - 1
    if n_rows == 1:
        edges = columns.searchsorted(_STARTS)
    else:
        bases = np.arange(n_rows) << COLUMN_BITS
        keys = columns + bases.repeat(indptr[1:] - indptr[:-1])
        edges = keys.searchsorted((bases[:, None] + _STARTS).ravel())
    sizes = np.empty_like(edges)
    sizes[:-1], sizes[-1:] = edges[1:], len(columns)
    sizes -= edges
    by_row = sizes.reshape(n_rows, len(GROUPS))
    squares = _SQUARED_WEIGHTS / (by_row + _SMALL_GROUP)
    squares *= _STEPS**2 / np.maximum(np.add.reduce(squares * by_row, 1, keepdims=True), 1e-9)
    values = np.ceil(np.sqrt(squares)) / _STEPS
    return Rows(indptr, columns, values.ravel().repeat(sizes))


def join(vectors: list[Array]) -> tuple[Array, Array]:
    """Lay several messages' columns end to end, as `weigh` takes them."""
    columns = np.concatenate(vectors, dtype=np.intp) if vectors else np.zeros(0, np.intp)
    return offsets([len(vector) for vector in vectors]), columns
