"""A count table for ham and spam, fed the way that the filter feeds it."""

from collections.abc import Sequence

import numpy as np

from spamnb.features.columns import N_FEATURES, weigh
from spamnb.models.counts import BernoulliTable, CountTable, MultinomialTable
from spamnb.rows import Array, Rows
from spamnb.store.ledger import HAM, SPAM, Change, Entry
from spamnb.store.packing import unpack_columns


class Scorer:
    """The weighted multinomial model. A score is the log-odds of spam under a uniform prior."""

    needs_whole_table = False
    _count_per_weight = 1.0

    def __init__(self) -> None:
        self.table = self._new_table()

    def _new_table(self) -> CountTable:
        return MultinomialTable(2, N_FEATURES)

    def rows(self, indptr: Array, columns: Array) -> Rows:
        return weigh(indptr, columns.astype(np.intp, copy=False))

    def stored_rows(self, stored: Sequence[Entry | Change]) -> Rows:
        return self.rows(*unpack_columns([each.features for each in stored]))

    def add(self, rows: Rows, labels: Array, weights: Array) -> None:
        self.table.add(rows, labels, weights * self._count_per_weight)

    def apply(self, stored: Sequence[Entry | Change], sign: int = 1) -> None:
        if stored:
            self.add(self.stored_rows(stored), *labels_and_weights(stored, sign))

    def cells(self, rows: Rows) -> Array:
        return self.table.cells(rows)

    def scores(self, rows: Rows, cells: Array | None = None) -> Array:
        likelihood = self.table.log_likelihood(rows, self.cells(rows) if cells is None else cells)
        scores: Array = (likelihood[SPAM] - likelihood[HAM]) * self._scale(rows)
        return scores

    def left_out_scores(self, entries: Sequence[Entry], label: int) -> Array:
        """How learned messages would score without their own counts."""
        rows = self.stored_rows(entries)
        weights = labels_and_weights(entries)[1] * self._count_per_weight
        cells = self.cells(rows)
        cells[label] -= rows.data * rows.spread(weights)
        return self.scores(rows, cells)

    def shares(self, row: Rows) -> Array:
        """What each feature of one message adds to its score."""
        evidence = self.table.evidence(row, self.cells(row))
        shares: Array = (evidence[SPAM] - evidence[HAM]) * self._scale(row)
        return shares

    def _scale(self, rows: Rows) -> Array | float:
        return 1.0


class BernoulliScorer(Scorer):
    """Presence and absence of features, with the same message weights."""

    needs_whole_table = True  # absent features count too
    _count_per_weight = 1 / 16  # about the value that a feature has in the multinomial model

    def _new_table(self) -> CountTable:
        table = BernoulliTable(2, N_FEATURES)
        # Laplace smoothing alone expects half of all columns in every message, and the millions
        # that are absent would outvote the words. Empty documents say that features are rare.
        table.documents += N_FEATURES
        return table

    def rows(self, indptr: Array, columns: Array) -> Rows:
        return Rows(indptr, columns.astype(np.intp, copy=False), np.ones(len(columns)))

    def _scale(self, rows: Rows) -> Array | float:
        # Features are far from independent, so the plain sum is much too sure of itself.
        scale: Array = np.maximum(np.diff(rows.indptr), 1) ** -0.5
        return scale


SCORERS = {"multinomial": Scorer, "bernoulli": BernoulliScorer}


def labels_and_weights(stored: Sequence[Entry | Change], sign: int = 1) -> tuple[Array, Array]:
    labels = np.array([each.label for each in stored], np.intp)
    return labels, np.array([sign * each.weight for each in stored], np.float64)
