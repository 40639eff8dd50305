"""The count table under the multinomial and Bernoulli models."""

import numpy as np

from spamnb.rows import Array, Rows


class CountTable:
    """Weighted feature counts by class. Every call costs in proportion to the entries it gets."""

    def __init__(self, n_classes: int, n_features: int, alpha: float = 1.0) -> None:
        self.alpha = alpha
        self.n_features = n_features
        self.counts = np.zeros((n_classes, n_features))
        self.totals = np.zeros(n_classes)  # the sum of each class's counts
        self.documents = np.zeros(n_classes)  # the sum of each class's sample weights

    def add(self, rows: Rows, classes: Array, weights: Array) -> None:
        """Count each row for its class. A negative weight takes it out again."""
        amounts = rows.data * rows.spread(weights)
        cells = rows.indices + rows.spread(classes * self.counts.shape[1])
        np.add.at(self.counts.reshape(-1), cells, amounts)
        np.add.at(self.totals, classes, rows.sum(amounts))
        np.add.at(self.documents, classes, weights)

    def load(self, columns: Array, counts: Array, totals: Array, documents: Array) -> None:
        """Fill an empty table with saved counts, shaped (classes, columns)."""
        for own, saved in zip(self.counts, counts, strict=True):
            own[columns] = saved
        self.totals[:] = totals
        self.documents[:] = documents

    def cells(self, rows: Rows) -> Array:
        """The counts under the rows' entries, shaped (classes, entries)."""
        return self.counts.take(rows.indices, axis=1)

    def evidence(self, rows: Rows, cells: Array) -> Array:
        """What each entry adds to its row's log-likelihood, shaped (classes, entries).

        `cells` is `self.cells(rows)`, or those counts as they would be after some change. It is
        overwritten.
        """
        raise NotImplementedError

    def baseline(self) -> Array:
        """Each class's log-likelihood of an empty row."""
        return np.zeros(len(self.counts))

    def log_likelihood(self, rows: Rows, cells: Array | None = None) -> Array:
        """log P(row | class), shaped (classes, rows)."""
        evidence = self.evidence(rows, self.cells(rows) if cells is None else cells)
        likelihood: Array = rows.sum(evidence) + self.baseline()[:, None]
        return likelihood


class MultinomialTable(CountTable):
    def evidence(self, rows: Rows, cells: Array) -> Array:
        cells += self.alpha
        np.log(cells, out=cells)
        cells -= np.log(self.totals + self.alpha * self.n_features)[:, None]
        cells *= rows.data
        return cells


class BernoulliTable(CountTable):
    """Takes rows whose values are all 1."""

    def evidence(self, rows: Rows, cells: Array) -> Array:
        absent = self.documents[:, None] - cells
        odds: Array = np.log((cells + self.alpha) / (absent + self.alpha))
        return odds

    def baseline(self) -> Array:
        documents = self.documents[:, None]
        absent = (documents - self.counts + self.alpha) / (documents + 2 * self.alpha)
        total: Array = np.log(absent).sum(axis=1)
        return total
