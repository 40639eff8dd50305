"""Reading a table of categories.

Every value gets an id. A code, which is a whole number from 0 to 2**31 - 1, is its own id. Any
other category is a name, and names count down from FIRST_NAME. A key, id * width + column, stands
for one category of one column.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from spamnb.estimators.inputs import check_shape, real_numbers
from spamnb.rows import Array

Name = str | int

MISSING = -1
FIRST_NAME = -2
_CODE_LIMIT = 2**31
_FEW_IDS = 32  # Listing this many ids for each column is quicker than sorting even one row.
_BLOCK = 2**16  # This many values stay in the processor's cache until they are used.


class Names(dict[Name, int]):
    """The id of each name, in order of arrival."""

    def include(self, name: Name) -> int:
        return self.setdefault(name, FIRST_NAME - len(self))


class CategoryRows:
    def __init__(self, ids: Array, names: Names, min_categories: Array) -> None:
        self.shape = ids.shape
        self.ids = ids
        self.names = names
        self.min_categories = min_categories

    def index(self) -> tuple[Array, Cells]:
        """Distinct keys, of which some may be unused, and each value's place among them."""
        ids, (n_rows, width) = self.ids, self.shape
        columns = np.arange(width)
        lowest = ids.min(axis=0).astype(np.int64) if ids.min() < 0 else np.zeros(width, np.int64)
        highest = int(ids.max())
        spans = (highest if highest < _FEW_IDS else ids.max(axis=0)) - lowest + 1
        if spans.sum() <= max(n_rows, _FEW_IDS) * width:
            shifts, owners = spans.cumsum() - spans - lowest, columns.repeat(spans)
            return (np.arange(len(owners)) - shifts[owners]) * width + owners, Cells(ids, shifts)
        keys, places = np.unique(ids * np.int64(width) + columns, return_inverse=True)
        return keys, Cells(places.reshape(ids.shape), np.zeros(width, np.int64))

    def count(self, classes: Array, weights: Array, n_classes: int) -> tuple[Array, Array]:
        """Keys, and the weight of the rows that have each, shaped (keys, classes)."""
        keys, cells = self.index()
        width = self.shape[1]
        counts = np.zeros(n_classes * len(keys))
        unweighted = (weights == 1).all()
        for rows, places in cells.blocks(max(_BLOCK, len(counts)) // width):
            places += classes[rows, None] * len(keys)
            spread = None if unweighted else weights[rows].repeat(width)
            counts += np.bincount(places.ravel(), spread, len(counts))
        return keys, counts.reshape(n_classes, len(keys)).T


class Cells(NamedTuple):
    """Places in a list, `values + shifts`. That sum is quickest made a block at a time."""

    values: Array
    shifts: Array

    def sum(self, listed: Array) -> Array:
        """Add up what each row points to, from (places, classes) to (rows, classes)."""
        sums = np.empty((len(self.values), listed.shape[1]))
        for rows, places in self.blocks(_BLOCK // (len(self.shifts) * listed.shape[1])):
            listed.take(places.T, axis=0).sum(axis=0, out=sums[rows])
        return sums

    def blocks(self, n_rows: int) -> Iterator[tuple[slice, Array]]:
        step = max(n_rows, 8)
        for start in range(0, len(self.values), step):
            rows = slice(start, start + step)
            yield rows, self.values[rows] + self.shifts


def read_table(X: Any) -> Array:
    """X in two dimensions, with each value as it was given."""
    if sparse.issparse(X):
        raise TypeError("Sparse data cannot hold categories. Convert it with X.toarray().")
    table = np.asarray(X)
    if table.dtype.kind == "U" and not isinstance(X, np.ndarray):
        table = np.asarray(X, dtype=object)  # NumPy has spelled out any numbers and NaN.
    check_shape(table.shape)
    return table if table.dtype.kind in "OUTSMm" else real_numbers(table)


def identify(table: Array, edges: Mapping[int, Array]) -> tuple[Array, Names]:
    """The id of each value. In a column that has edges, that is the number of the value's bin."""
    names = Names()
    if not edges and (codes := _as_codes(table)) is not None:
        return codes, names
    ids = np.empty(table.shape, np.int64, order="F")
    for column, values in enumerate(table.T):
        ids[:, column] = _bins(values, edges[column]) if column in edges else _ids(values, names)
    return ids, names


def _as_codes(values: Array) -> Array | None:
    """The ids of an array that holds only codes and NaN, else None."""
    if values.dtype.kind not in "biuf":
        return None
    if values.dtype.kind != "f":
        if values.min() < 0 or values.max() >= _CODE_LIMIT:
            return None
        return values.astype(np.int64) if values.dtype == np.uint64 else values
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.int32)
    missing = (codes != values) | (codes < 0)
    if not np.isnan(values[missing]).all():
        return None
    codes[missing] = MISSING
    return codes


def _ids(values: Array, names: Names) -> Array:
    if (codes := _as_codes(values)) is not None:
        return codes
    if values.dtype.kind in "Mm":
        raise _not_a_category(values.dtype)
    items = values.astype(object).tolist()
    try:
        ids = {item: _id(item, names) for item in dict.fromkeys(items)}
    except TypeError as error:
        raise _not_a_category(error) from None
    return np.fromiter(map(ids.__getitem__, items), np.int64, len(items))


def _id(value: Any, names: Names) -> int:
    if isinstance(value, str):
        return names.include(str(value))
    if _is_missing(value):
        return MISSING
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise TypeError(f"found {value!r}")
    if not float(value).is_integer():
        raise ValueError(f"{value} is not a category. A continuous column needs bin_edges.")
    number = int(value)
    return number if 0 <= number < _CODE_LIMIT else names.include(number)


def _not_a_category(detail: object) -> TypeError:
    return TypeError(f"Each value in the X argument must be a string or a whole number: {detail}.")


def _is_missing(value: Any) -> bool:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    return value is None or value is pandas_na or bool(value != value)


def _bins(values: Array, edges: Array) -> Array:
    if values.dtype.kind == "O":
        values = np.array([np.nan if _is_missing(value) else value for value in values])
    numbers = real_numbers(values)
    return np.where(np.isnan(numbers), MISSING, edges.searchsorted(numbers, side="right"))
