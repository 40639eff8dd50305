"""Reading and checking X, y and weights. Some errors are worded for scikit-learn's checks."""

import sys
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from spamnb.rows import Array, Rows, offsets

_INFINITY_BITS = int(np.float64(np.inf).view(np.uint64))
_CSR = (sparse.csr_matrix, sparse.csr_array)
_MIXED_LABELS = "Unknown label type: labels must be all strings or all whole numbers."
_ONE = np.ones(1)
_ONE.flags.writeable = False


class NotFittedError(ValueError, AttributeError):
    """The estimator has not learned anything yet."""


class DataConversionWarning(UserWarning):
    """An argument had to be reshaped."""


def recognisable[Kind: Exception](kind: type[Kind]) -> type[Kind]:
    """scikit-learn's class of the same name and bases if it is loaded, else `kind`."""
    return getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, kind)


class SparseMatrix(Rows):
    """Rows with a width. Making a SciPy matrix would take longer than scoring a row."""

    __slots__ = ("shape",)

    def __init__(self, indptr: Array, indices: Array, data: Array, width: int) -> None:
        self.indptr = indptr
        self.indices = indices
        self.data = data
        self.shape = (len(indptr) - 1, width)

    def with_data(self, data: Array) -> SparseMatrix:
        return SparseMatrix(self.indptr, self.indices, data, self.shape[1])

    def with_columns(self, indices: Array, width: int) -> SparseMatrix:
        return SparseMatrix(self.indptr, indices, self.data, width)

    def to_scipy(self) -> Any:
        return sparse.csr_array((self.data, self.indices, self.indptr), shape=self.shape)

    def only(self, kept: Array, width: int) -> SparseMatrix:
        """The entries that a mask chooses."""
        return SparseMatrix(offsets(kept)[self.indptr], self.indices[kept], self.data[kept], width)


Matrix = Array | SparseMatrix


def read_matrix(X: Any, *, sum_duplicates: bool = False) -> Matrix:
    """X as real numbers in two dimensions. The result may share memory with X."""
    if not isinstance(X, _CSR) and not sparse.issparse(X):
        dense = real_numbers(np.asarray(X))
        check_shape(dense.shape)
        return dense
    shape = X.shape
    check_shape(shape)
    X = X.tocsr()
    if sum_duplicates and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return SparseMatrix(X.indptr, X.indices, real_numbers(X.data), shape[1])


def real_numbers(array: Array) -> Array:
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported.")
    return array if kind in "biu" else array.astype(np.float64, copy=False)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array, got shape {shape}. Reshape your data to (samples, features)."
        )
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise ValueError(f"Found 0 {what} (shape={shape}) while a minimum of 1 is required.")


def values_of(X: Matrix) -> Array:
    """The stored values, flat."""
    return X.data if isinstance(X, SparseMatrix) else X.ravel("K")


def as_sparse(X: Matrix) -> SparseMatrix:
    if isinstance(X, SparseMatrix):
        return X
    rows, columns = X.nonzero()
    indptr = offsets(np.bincount(rows, minlength=len(X)))
    return SparseMatrix(indptr, columns, X[rows, columns], X.shape[1])


def check_finite(values: Array, name: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity.")


def check_non_negative(values: Array, name: str) -> None:
    """Check that a flat result of `real_numbers` holds finite numbers, none below zero."""
    if not len(values):
        return
    # On short arrays, argmax and argmin are several times quicker than max and min.
    if values.dtype.kind == "f":
        # Read as integers, negative numbers and NaN lie above infinity: one pass finds all three.
        bits = values.view(np.uint64)
        if bits.item(bits.argmax()) < _INFINITY_BITS:
            return
        check_finite(values, name)
    if values.item(values.argmin()) < 0:
        raise ValueError(f"Negative values in data passed as {name}.")


def column_names(X: Any) -> Array | None:
    """A data frame's column names, if they are all strings."""
    columns = getattr(X, "columns", None)
    if columns is None:
        return None
    names = np.array(columns, dtype=object)
    return names if all(isinstance(name, str) for name in names) else None


def joined_names(known: Array | None, given: Array | None) -> Array | None:
    """The longer of two lists of column names, which must agree as far as both go."""
    if known is None or given is None:
        return known
    for expected, name in zip(known, given, strict=False):
        if name != expected:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order: found {name!r} in place of {expected!r}."
            )
    return max(known, given, key=len)


def read_labels(y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.shape == (n_rows,):
        return labels
    if labels.shape != (n_rows, 1):
        raise ValueError(f"y should be a 1d array of {n_rows} labels, got shape {labels.shape}.")
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected.",
        recognisable(DataConversionWarning),
        stacklevel=2,
    )
    return labels.ravel()


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return _ONE if n_rows == 1 else np.ones(n_rows)
    weights = real_numbers(np.asarray(sample_weight)).astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight should have shape ({n_rows},), got {weights.shape}.")
    check_non_negative(weights, "sample_weight")
    return weights


class Classes:
    """The distinct labels of one or more arrays, in sorted order. Never changes."""

    def __init__(self, *groups: Array) -> None:
        distinct = [_distinct_labels(group) for group in groups if group.size]
        if len({labels.dtype.kind in "US" for labels in distinct}) > 1:
            raise ValueError(_MIXED_LABELS)
        self.labels: Array = np.unique(np.concatenate(distinct))
        numbers = np.arange(len(self.labels))[:, None]
        self._alone = dict(zip(self.labels.tolist(), numbers, strict=True))

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, labels: Array) -> Array | None:
        """The number of each label's class, or None if any label is unknown."""
        if len(labels) == 1:
            return self._alone.get(labels.item())
        try:
            numbers = self.labels.searchsorted(labels)
        except TypeError:  # Labels that cannot be compared with ours are not ours.
            return None
        return numbers if (self.labels.take(numbers, mode="clip") == labels).all() else None

    def numbers(self, labels: Array) -> Array:
        """The number of each label's class."""
        numbers = self.find(labels)
        if numbers is None:
            raise ValueError(f"y has labels that are not among the classes {self.labels.tolist()}.")
        return numbers


def _distinct_labels(labels: Array) -> Array:
    if labels.dtype.kind in "OT":
        values = set(labels.ravel().tolist())
        if len({isinstance(value, str) for value in values}) > 1:
            raise ValueError(_MIXED_LABELS)
        labels = np.array(list(values))
    if labels.dtype.kind not in "biufUS":
        raise ValueError(_MIXED_LABELS)
    distinct = np.unique(labels)
    if distinct.dtype.kind == "f":
        check_finite(distinct, "Input y")
        if (distinct % 1).any():
            raise ValueError("Unknown label type: y is continuous, and classes are needed.")
    return distinct
