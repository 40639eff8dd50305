"""The count table behind an estimator, and which of its columns holds each column of X.

A table is plain, with a column for each of X's, or packed, with one for each that has occurred.
A batch goes through it entry by entry or by a matrix product, whichever is quicker.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse

from spamnb.counts.places import Places, distinct
from spamnb.counts.tables import BernoulliTable, CountTable
from spamnb.estimators.base import NEVER_LEARNED, ROUNDING, remainder, slack
from spamnb.estimators.inputs import Matrix, SparseMatrix, as_sparse, check_non_negative
from spamnb.estimators.products import arrange, sums_by_class, weighted_sums
from spamnb.estimators.run_columns import are_texts_without_runs, is_no_run, without_runs
from spamnb.rows import Array

# A plain table is the quicker, so it is kept until it is as wide as hashing makes it and 32 MB big.
_HASHED_WIDTH = 2**20
_LARGE_TABLE = 2**22
_FEW_ENTRIES = 1024  # Fewer are done with before SciPy has set up a product.
_COLUMNS_PER_ENTRY = 4  # A pass over this many columns costs about as much as one scattered entry.


class CountStatistics[T: CountTable]:
    _lacks_runs = False  # See run_columns.py. It passes to all that this is merged with.

    def __init__(self, kind: type[T], n_classes: int, width: int, *, packed: bool) -> None:
        self.width = width
        self._seen_only = False
        self._empty(kind, n_classes, packed=packed or _is_large(n_classes, width))

    def _empty(self, kind: type[T], n_classes: int, *, packed: bool) -> None:
        self._places = Places() if packed else None
        self.table = kind(n_classes, 1 if packed else self.width)
        self._n_seen = 0  # the columns that have a count, kept up only in a packed table
        self._changed()

    def _changed(self) -> None:
        self._slopes: Array | None = None  # of the whole table
        self._slope_sums: Array | None = None
        self._entries_scored = 0

    # Learning

    def add(self, X: Matrix, classes: Array, weights: Array) -> None:
        if X.shape[1] > self.width:
            self._widen(X.shape[1])
        if self._places is None:
            self._count(X, classes, weights)
            return
        rows = self._entries(X)
        # Usually every place has a count and will keep one, so that they need not be looked at.
        stays_full = self._n_seen == len(self._places) - 1 and _all_count(rows.data, weights)
        places = self._admit(rows.indices)
        rows = rows.with_columns(places, self.table.n_features)
        if stays_full:
            self._count(rows, classes, weights)
            self._n_seen = len(self._places) - 1
        else:
            with self._changing(places):
                self._count(rows, classes, weights)

    def _count(self, X: Matrix, classes: Array, weights: Array) -> None:
        table = self.table
        self._changed()
        if isinstance(X, SparseMatrix) and not self._repays_product(len(X.data), len(X.data)):
            table.add(X, classes, weights)
            return
        n_classes = len(table.counts)
        counts = sums_by_class(X, classes, weights, n_classes)
        table.add_block(counts, np.bincount(classes, weights, n_classes))

    def plan_removal(self, X: Matrix, classes: Array, weights: Array) -> Callable[[], None]:
        table, rows = self.table, self._placed(X)
        n_classes = len(table.counts)
        amounts = rows.data * rows.spread(weights)
        positions, owners = np.unique(table.positions(rows, classes), return_inverse=True)
        before = table.counts.take(positions)
        after = remainder(before, np.bincount(owners, amounts))
        totals = remainder(table.totals, np.bincount(rows.spread(classes), amounts, n_classes))
        documents = remainder(table.documents, np.bincount(classes, weights, n_classes))
        self._check_remainder(positions, after, documents)

        def remove() -> None:
            with self._changing(rows.indices):
                table.add_at(positions, after - before)
            table.totals, table.documents = totals, documents

        return remove

    def _check_remainder(self, positions: Array, counts: Array, documents: Array) -> None:
        """Raise ValueError if no rows could give the table these new values."""

    def absorb(self, other: Self, classes: Array) -> None:
        if other.width > self.width:
            self._widen(other.width)
        self._add_sums(other.arrays(), classes)

    def _add_sums(self, sums: Mapping[str, Array], classes: Array) -> None:
        """Add a result of `arrays`, whose class i is `classes[i]` here."""
        if sums["lacks_runs"] and not self._lacks_runs:
            self._lacks_runs = True
            self._pack()  # which drops those that it has
        if self._lacks_runs:
            sums = without_runs(sums)
        table, counts, places = self.table, sums["counts"], self._admit(sums["columns"])
        owners, entries = counts.nonzero()
        positions = classes[owners] * table.counts.shape[1] + places[entries]
        with self._changing(places):
            table.add_at(positions, counts[owners, entries])
        table.totals[classes] += sums["totals"]
        table.documents[classes] += sums["documents"]

    @contextmanager
    def _changing(self, places: Array) -> Iterator[None]:
        """Follow a change to the counts in these columns of the table."""
        self._changed()
        if self._places is None:
            yield
            return
        places = distinct(places)
        before = np.count_nonzero(self.table.counts.take(places, axis=1).any(axis=0))
        yield
        after = np.count_nonzero(self.table.counts.take(places, axis=1).any(axis=0))
        self._n_seen += int(after - before)

    # From the columns of X to those of the table

    def _admit(self, columns: Array) -> Array:
        if self._places is None:
            return columns
        places = self._places.admit(columns)
        self.table.grow(len(self._places))
        return places

    def _entries(self, X: Matrix) -> SparseMatrix:
        rows = as_sparse(X)
        return rows.only(is_no_run(rows.indices), rows.shape[1]) if self._lacks_runs else rows

    def _placed(self, X: Matrix) -> SparseMatrix:
        rows = self._entries(X)
        if self._places is None:
            return rows
        return rows.with_columns(self._places.find(rows.indices), self.table.n_features)

    def _widen(self, width: int) -> None:
        self.width = width
        self._changed()
        if self._places is None and _is_large(len(self.table.counts), width):
            self._pack()
        elif self._places is None:
            self.table.grow(width)

    def _pack(self) -> None:
        sums, n_classes = self.arrays(), len(self.table.counts)
        self._empty(type(self.table), n_classes, packed=True)
        self._add_sums(sums, np.arange(n_classes))

    def by_column(self, values: Array) -> Array:
        """From a value for each column of the table to a new array with one for each of X's."""
        if self._places is None:
            return values.copy()
        widened = values[:, :1].repeat(self.width, axis=1)
        widened[:, self._places.columns[1:]] = values[:, 1:]
        return widened

    def weights_by_column(self, slopes: Array) -> Array:
        """The same, with 0 for the columns that are left out of X."""
        weights = self.by_column(slopes)
        if self._lacks_runs:
            weights *= is_no_run(np.arange(self.width))
        return weights

    # Saving

    def arrays(self) -> dict[str, Array]:
        table = self.table
        places = np.flatnonzero(table.used_counts.any(axis=0))
        return {
            "columns": places if self._places is None else self._places.columns[places],
            "counts": table.counts[:, places],
            "totals": table.totals,
            "documents": table.documents,
            "lacks_runs": np.array(self._lacks_runs),
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        sums = {name: arrays[name] for name in ("columns", "counts", "totals", "documents")}
        columns, n_classes = sums["columns"], len(self.table.counts)
        in_range = columns.dtype.kind == "i" and ((columns >= 0) & (columns < self.width)).all()
        if not in_range or sums["counts"].shape != (n_classes, len(columns)):
            raise ValueError("its counts do not match its classes and columns")
        check_non_negative(sums["counts"].astype(np.float64).ravel(), "counts")
        unsaid = np.array(are_texts_without_runs(columns, self.width))
        sums["lacks_runs"] = arrays.get("lacks_runs", unsaid)
        self._add_sums(sums, np.arange(n_classes))

    def __getstate__(self) -> tuple[Any, ...]:
        """A pickle holds only the counts that are not zero."""
        sums = self.arrays()
        counts = sparse.csr_array(sums.pop("counts"))
        return type(self.table), self.width, self._places is not None, counts, sums

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        kind, self.width, packed, counts, sums = state
        self._seen_only = False
        self._empty(kind, counts.shape[0], packed=packed)
        self.restore({"counts": counts.toarray(), **sums})

    # Scoring, which follows the last call of `smooth`

    def smooth(self, alpha: float, seen_only: bool) -> None:
        """Spread `alpha` over all columns, or over those with a count and leave the others out."""
        if seen_only and self._places is None:
            self._pack()
        if alpha != self.table.alpha or seen_only != self._seen_only:
            self.table.alpha, self._seen_only = alpha, seen_only
            self._changed()
        self.table.vocabulary_size = self._n_seen if seen_only else self.width

    def log_likelihood(self, X: Matrix) -> Array:
        """log P(row | class), shaped (rows, classes)."""
        table = self.table
        if self._places is not None:
            X = self._placed(X)
        if isinstance(X, SparseMatrix):
            if X.shape[0] == 1:
                one_row: Array = self._slopes_of(table.cells(X)).dot(X.data) + table.baseline()
                return one_row[None]
            # The whole table's slopes last until the next update, so batches share their cost.
            self._entries_scored += len(X.data)
            if not self._repays_product(len(X.data), self._entries_scored):
                evidence = self._slopes_of(table.cells(X))
                evidence *= X.data
                few_rows: Array = X.sum(evidence).T + table.baseline()
                return few_rows
        likelihood = weighted_sums(X, self.table_slopes())
        likelihood += table.baseline()
        return likelihood

    def table_slopes(self) -> Array:
        """What a value of 1 adds to each class's log-likelihood, in each column of the table."""
        if self._slopes is None:
            self._slopes = arrange(self._slopes_of(self.table.used_counts.copy()))
        return self._slopes

    def column_slopes(self, columns: Array) -> Array:
        """The same for some columns of X. Those that have no count are 0."""
        places = columns if self._places is None else self._places.find(columns)
        cells = self.table.counts.take(places, axis=1)
        seen = cells.any(axis=0)
        slopes: Array = self.table.slopes(cells) * seen
        return slopes

    def slope_sums(self) -> Array:
        """Each class's sum of slopes over all the columns of X."""
        if self._slope_sums is None:
            slopes = self.table_slopes()
            at_place_zero = self.width - self.table.n_features  # none, in a plain table
            self._slope_sums = slopes.sum(axis=1) + slopes[:, 0] * at_place_zero
        return self._slope_sums

    def _slopes_of(self, cells: Array) -> Array:
        if not self._seen_only:
            return self.table.slopes(cells)
        seen = cells.any(axis=0)
        slopes = self.table.slopes(cells)
        slopes *= seen
        return slopes

    def _repays_product(self, entries: int, entries_served: int) -> bool:
        """Whether to multiply a batch, given the entries that one pass over the table serves."""
        wide = self.table.n_features > entries_served * _COLUMNS_PER_ENTRY
        return entries > _FEW_ENTRIES and not wide

    def has_unseen(self, X: Matrix) -> Array:
        """Whether each row has a feature that each class has never had, shaped (rows, classes)."""
        rows = self._placed(X)
        lacked = self.table.cells(rows) == 0
        if self._seen_only:
            lacked &= ~lacked.all(axis=0)
        unseen: Array = rows.sum(lacked * (rows.data > 0) * 1.0).T > 0
        return unseen


class BernoulliStatistics(CountStatistics[BernoulliTable]):
    def _check_remainder(self, positions: Array, counts: Array, documents: Array) -> None:
        """No feature may be left in more documents than its class has."""
        table = self.table
        width = table.counts.shape[1]
        ceilings = documents + slack(table.documents)
        if (counts > ceilings[positions // width]).any():
            raise ValueError(NEVER_LEARNED)
        for class_ in np.flatnonzero(documents < table.documents).tolist():
            must_fall = table.columns_above(class_, ceilings[class_]) + class_ * width
            if not np.isin(must_fall, positions).all():
                raise ValueError(NEVER_LEARNED)

    def lacks_constant(self, X: Matrix) -> Array:
        """Whether each row lacks a feature that each class always had, shaped (rows, classes)."""
        table, rows = self.table, self._placed(X)
        always = table.documents * (1 - ROUNDING)
        needed = [len(table.columns_above(class_, level)) for class_, level in enumerate(always)]
        found = rows.sum((table.cells(rows) > always[:, None]) * (rows.data == 1) * 1.0)
        lacking: Array = needed > found.T
        return lacking


def _all_count(values: Array, weights: Array) -> bool:
    """Whether every value is above zero under every weight."""
    least = values.item(values.argmin()) if len(values) else 1
    return bool(least * weights.item(weights.argmin()) > 0)


def _is_large(n_classes: int, width: int) -> bool:
    return width >= _HASHED_WIDTH and n_classes * width >= _LARGE_TABLE
