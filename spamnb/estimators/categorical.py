"""Naive Bayes on columns that each hold one of a set of categories."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from spamnb.estimators.base import NaiveBayes, remainder
from spamnb.estimators.categories import (
    FIRST_NAME,
    MISSING,
    CategoryRows,
    Cells,
    Name,
    Names,
    identify,
    read_table,
)
from spamnb.estimators.inputs import check_non_negative, column_names
from spamnb.estimators.params import check_non_negative_number, stated_prior
from spamnb.rows import Array

_END = np.iinfo(np.int64).max
_CODES_PER_VALUE = 32  # A batch may list this many codes for each value, which bounds its cost.


class CategoryStatistics:
    """Holds only categories that have a count, so unlearning one also undoes its smoothing."""

    def __init__(self, n_classes: int, width: int) -> None:
        self._width = width
        self._names = Names()
        # Sorted. The last key is a stand-in with no counts, on which every failed search ends.
        self._keys = np.array([_END])
        self._counts = np.zeros((1, n_classes))
        self._totals = np.zeros((width, n_classes))  # Missing values are not in them.
        self._count_categories()
        self._code_list: tuple[object, Array] | None = None  # the smoothing, and its result

    def add(self, X: CategoryRows, classes: Array, weights: Array) -> None:
        keys, counts = X.count(classes, weights, self._counts.shape[1])
        self._add(keys, X.names, counts)

    def plan_removal(self, X: CategoryRows, classes: Array, weights: Array) -> Callable[[], None]:
        keys, counts = self._observed(*X.count(classes, weights, self._counts.shape[1]))
        places = self._find(self._own_keys(keys, X.names))
        left = remainder(self._counts[places], counts)
        totals = remainder(self._totals, self._by_column(keys, counts))

        def remove() -> None:
            self._counts[places], self._totals = left, totals
            self._code_list = None
            emptied = places[(places >= 0) & ~left.any(axis=1)]
            if len(emptied):
                self._keys = np.delete(self._keys, emptied)
                self._counts = np.delete(self._counts, emptied, axis=0)
                self._count_categories()

        return remove

    def absorb(self, other: Self, classes: Array) -> None:
        counts = np.zeros((len(other._keys) - 1, self._counts.shape[1]))
        counts[:, classes] = other._counts[:-1]
        self._add(other._keys[:-1], other._names, counts)

    def arrays(self) -> dict[str, Array]:
        return {
            "category_keys": self._keys[:-1],
            "category_names": np.array(json.dumps(list(self._names))),
            "category_counts": self._counts[:-1],
            "category_totals": self._totals,
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        names = Names()
        for name in json.loads(arrays["category_names"].item()):
            names.include(name)
        counts = arrays["category_counts"].astype(np.float64)
        check_non_negative(counts.ravel(), "counts")
        self._add(arrays["category_keys"], names, counts)
        self._totals[:] = arrays["category_totals"]  # Summed afresh, they would round differently.

    def log_likelihood(self, X: CategoryRows, alpha: float) -> Array:
        n_codes = int(self._codes_in_use(X.min_categories).max())
        if X.names or n_codes > _CODES_PER_VALUE * X.shape[0]:
            keys, cells = X.index()
            return cells.sum(self._terms(self._own_keys(keys, X.names), alpha, X.min_categories))
        # Each column lists its codes and then a zero. Codes beyond the list are sent to that zero,
        # and a missing value, being -1, lands on the zero of the column before.
        columns = np.arange(self._width)
        smoothing = alpha, X.min_categories.tobytes()
        if self._code_list is None or self._code_list[0] != smoothing:
            keys = np.arange(n_codes + 1) * self._width + columns[:, None]
            self._code_list = smoothing, self._terms(keys.ravel(), alpha, X.min_categories)
        codes = np.minimum(X.ids, np.int64(n_codes)) if X.ids.max() > n_codes else X.ids
        return Cells(codes, columns * (n_codes + 1)).sum(self._code_list[1])

    def _terms(self, keys: Array, alpha: float, min_categories: Array) -> Array:
        """What each key adds to the log-likelihood, shaped (keys, classes)."""
        ids, columns = np.divmod(keys, self._width)
        places = self._find(keys)
        known = places >= 0
        if alpha:  # Smoothing gives a probability to the codes in the gaps, too.
            known |= (ids >= 0) & (ids < self._codes_in_use(min_categories)[columns])
        counts = self._counts.take(places, axis=0)
        terms = self.log_probability(counts, columns, alpha, min_categories)
        terms[~known] = 0
        return terms

    def log_probability(
        self, counts: Array, columns: Array, alpha: float, min_categories: Array
    ) -> Array:
        """log P(category | class) for counts shaped (categories, classes) from these columns."""
        # A class with no values in a column is uniform for every alpha, so also in the limit of 0.
        smoothing = np.where(self._totals > 0, alpha, 1.0)
        sizes = np.maximum(self.n_categories(min_categories), 1)
        totals = self._totals + smoothing * sizes[:, None]
        shares = (counts + smoothing.take(columns, axis=0)) / totals.take(columns, axis=0)
        with np.errstate(divide="ignore"):
            logs: Array = np.log(shares)
        return logs

    def n_categories(self, min_categories: Array) -> Array:
        """Each column's codes up to the largest, and its names."""
        sizes: Array = np.maximum(self._n_codes + self._n_names, min_categories)
        return sizes

    def tables(self, min_categories: Array) -> list[tuple[list[Name], Array]]:
        """Each column's categories, codes first, and their counts shaped (categories, classes)."""
        ids, columns = np.divmod(self._keys[:-1], self._width)
        names, tables = list(self._names), []
        for column, n_codes in enumerate(self._codes_in_use(min_categories).tolist()):
            own_ids = ids[(columns == column) & (ids < 0)].tolist()
            own = sorted((names[FIRST_NAME - id_] for id_ in own_ids), key=str)
            listed = np.array([*range(n_codes), *(self._names[name] for name in own)], np.int64)
            counts = self._counts[self._find(listed * self._width + column)]
            tables.append(([*range(n_codes), *own], counts))
        return tables

    def _codes_in_use(self, min_categories: Array) -> Array:
        n_codes: Array = self.n_categories(min_categories) - self._n_names
        return n_codes

    def _add(self, keys: Array, names: Names, counts: Array) -> None:
        keys, counts = self._observed(keys, counts)
        self._code_list = None
        for name in list(names):
            self._names.include(name)
        keys = self._own_keys(keys, names)
        new = np.sort(keys[self._find(keys) < 0])
        if len(new):
            before = self._keys.searchsorted(new)
            self._keys = np.insert(self._keys, before, new)
            self._counts = np.insert(self._counts, before, 0, axis=0)
            self._include_categories(new)
        self._counts[self._find(keys)] += counts
        self._totals += self._by_column(keys, counts)

    def _observed(self, keys: Array, counts: Array) -> tuple[Array, Array]:
        kept = counts.any(axis=1) & (keys // self._width != MISSING)
        return keys[kept], counts[kept]

    def _own_keys(self, keys: Array, names: Names) -> Array:
        """Keys with their names numbered as they are here. An unknown name becomes missing."""
        if not names:
            return keys
        own_ids = np.array([self._names.get(name, MISSING) for name in names])
        ids, columns = np.divmod(keys, self._width)
        named = ids <= FIRST_NAME
        ids[named] = own_ids[FIRST_NAME - ids[named]]
        own: Array = ids * self._width + columns
        return own

    def _find(self, keys: Array) -> Array:
        """The place of each key, or -1, which is the stand-in's."""
        places = self._keys.searchsorted(keys)
        return np.where(self._keys.take(places) == keys, places, -1)

    def _by_column(self, keys: Array, counts: Array) -> Array:
        columns = keys % self._width
        return np.column_stack([np.bincount(columns, own, self._width) for own in counts.T])

    def _count_categories(self) -> None:
        self._n_codes = np.zeros(self._width, np.int64)
        self._n_names = np.zeros(self._width, np.int64)
        self._include_categories(self._keys[:-1])

    def _include_categories(self, keys: Array) -> None:
        ids, columns = np.divmod(keys, self._width)
        np.maximum.at(self._n_codes, columns, ids + 1)
        self._n_names += np.bincount(columns[ids < 0], minlength=self._width)


class CategoricalNB(NaiveBayes[CategoryStatistics]):
    """Naive Bayes for strings or whole numbers. A new category may appear in any batch.

    Numbers from 0 up are codes, as in scikit-learn: a column that has had a 4 has the categories
    0 to 4. `min_categories` is the least number of categories, for all columns or for each.
    Unseen categories and missing values (None, NaN, pandas' NA) are left out of the likelihood.

    `bin_edges` maps a continuous column's position or name to rising edges. n edges make n + 1
    bins, and a value on an edge is in the upper one. The other parameters are `MultinomialNB`'s.

    >>> rows = [["com", 2.5], ["biz", 40]]
    >>> estimator = CategoricalNB(bin_edges={1: [10]}).fit(rows, ["ham", "spam"])
    >>> estimator.predict([["org", 99], ["com", None]]).tolist()
    ['spam', 'ham']
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        bin_edges: Mapping[Any, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories
        self.bin_edges = bin_edges

    def _check_parameters(self) -> None:
        check_non_negative_number(self.alpha, "alpha")
        if not (self.bin_edges is None or isinstance(self.bin_edges, Mapping)):
            raise ValueError(f"bin_edges must map columns to edges, got {self.bin_edges!r}.")

    def _given_prior(self, n_classes: int) -> Any:
        return stated_prior(self.class_prior, self.fit_prior, n_classes)

    def _read(self, X: Any) -> CategoryRows:
        self._check_parameters()
        table = read_table(X)
        width = table.shape[1]
        edges = self._edges(width, column_names(X) if self.bin_edges else None)
        return CategoryRows(*identify(table, edges), self._min_categories(width, edges))

    def _new_statistics(self, n_classes: int, n_features: int) -> CategoryStatistics:
        return CategoryStatistics(n_classes, n_features)

    def _log_likelihood(self, statistics: CategoryStatistics, X: CategoryRows) -> Array:
        return statistics.log_likelihood(X, float(self.alpha))

    def _edges(self, width: int, names: Array | None) -> dict[int, Array]:
        """The checked edges of each binned column, by position."""
        if not self.bin_edges:
            return {}
        positions: dict[Any, int] = {position: position for position in range(width)}
        if names is not None:
            positions.update(zip(names, range(width), strict=True))
        by_position = {}
        for column, given in self.bin_edges.items():
            if column not in positions:
                raise ValueError(f"bin_edges names the column {column!r}, which X does not have.")
            edges = np.asarray(given, np.float64)
            if edges.ndim != 1 or np.isnan(edges).any() or (edges[1:] <= edges[:-1]).any():
                raise ValueError(f"bin_edges must be lists of rising numbers, got {given!r}.")
            by_position[positions[column]] = edges
        return by_position

    def _min_categories(self, width: int, edges: Mapping[int, Array]) -> Array:
        least = np.zeros(width, np.int64)
        if self.min_categories is not None:
            given = np.asarray(self.min_categories)
            if given.dtype.kind not in "iu" or given.shape not in ((), (width,)) or given.min() < 1:
                raise ValueError(
                    f"min_categories must be a whole number above 0, or {width} of them, "
                    f"got {self.min_categories!r}."
                )
            least[:] = given
        for column, own in edges.items():
            least[column] = max(least.item(column), len(own) + 1)
        return least

    def _fitted_min_categories(self) -> Array:
        self._check_fitted()
        width = self.n_features_in_
        return self._min_categories(width, self._edges(width, self._names))

    def _tables(self) -> list[tuple[list[Name], Array]]:
        least = self._fitted_min_categories()
        return self._statistics.tables(least)

    @property
    def n_categories_(self) -> Array:
        least = self._fitted_min_categories()
        return self._statistics.n_categories(least)

    @property
    def categories_(self) -> list[list[Name]]:
        """Each column's categories, in the order of `category_count_` and `feature_log_prob_`."""
        return [categories for categories, _ in self._tables()]

    @property
    def category_count_(self) -> list[Array]:
        """For each column, the weight of the rows, shaped (classes, categories)."""
        return [counts.T for _, counts in self._tables()]

    @property
    def feature_log_prob_(self) -> list[Array]:
        """For each column, log P(category | class), shaped (classes, categories)."""
        least = self._fitted_min_categories()
        return [
            self._statistics.log_probability(counts, np.array([column]), self.alpha, least).T
            for column, (_, counts) in enumerate(self._tables())
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.allow_nan = True
        return tags
