"""A count table for ham and spam, fed the way that the filter feeds it."""

from collections.abc import Iterable, Sequence

import numpy as np

from spamnb.features.columns import weigh
from spamnb.filtering.vocabulary import N_PLACES, Vocabulary
from spamnb.models.counts import BernoulliTable, CountTable, MultinomialTable
from spamnb.rows import Array, Rows
from spamnb.store.ledger import HAM, SPAM, Change, Entry
from spamnb.store.packing import unpack_columns


class Scorer:
    """The weighted multinomial model. A score is the log-odds of spam under a uniform prior."""

    needs_whole_table = False
    _count_per_weight = 1.0

    def __init__(self) -> None:
        self._table = self._new_table()
        self._vocabulary = Vocabulary()
        # Each place's slope, once so much has been scored since the last change that it pays.
        self._all_slopes: Array | None = None
        self._scored_entries = 0

    def _new_table(self) -> CountTable:
        return MultinomialTable(2, N_PLACES)

    def rows(self, indptr: Array, columns: Array) -> Rows:
        return weigh(indptr, columns)

    def stored_rows(self, stored: Sequence[Entry | Change]) -> Rows:
        return self.rows(*unpack_columns([each.features for each in stored]))

    def add(self, rows: Rows, labels: Array, weights: Array) -> None:
        self._all_slopes, self._scored_entries = None, 0
        placed = Rows(rows.indptr, self._vocabulary.admit(rows.indices), rows.data)
        self._table.add(placed, labels, weights * self._count_per_weight)

    def apply(self, stored: Sequence[Entry | Change], sign: int = 1) -> None:
        if stored:
            self.add(self.stored_rows(stored), *labels_and_weights(stored, sign))

    def cells(self, rows: Rows) -> Array:
        return self._table.cells(Rows(rows.indptr, self._vocabulary.find(rows.indices), rows.data))

    def snapshot(self) -> tuple[Array, Array, bytes]:
        """The columns in use, their counts shaped (2, columns), and the table's sums."""
        columns = self._vocabulary.columns()
        counts = self._table.counts.take(self._vocabulary.find(columns), axis=1)
        sums = np.array([self._table.totals, self._table.documents], "<f8")
        return columns, counts, sums.tobytes()

    def restore(self, cells: Iterable[tuple[Array, Array, Array]], sums: bytes) -> None:
        """Fill a new scorer from a snapshot's classes, columns and counts."""
        for labels, columns, counts in cells:
            self._table.add_at(
                self._vocabulary.append(columns) + labels * np.intp(N_PLACES), counts
            )
        self._table.totals[:], self._table.documents[:] = np.frombuffer(sums, "<f8").reshape(2, 2)

    def scores(self, rows: Rows, cells: Array | None = None) -> Array:
        baseline = self._table.baseline()
        total = rows.sum(self._evidence(rows, cells)) + (baseline[SPAM] - baseline[HAM])
        return self._scaled(total, rows)

    def _evidence(self, rows: Rows, cells: Array | None = None) -> Array:
        if cells is None and self._scored_entries > 2 * len(self._vocabulary):
            if self._all_slopes is None:
                self._all_slopes = self._slopes(
                    self._table.counts[:, : len(self._vocabulary)].copy()
                )
            evidence = self._all_slopes.take(self._vocabulary.find(rows.indices), mode="wrap")
        else:
            self._scored_entries += len(rows.indices)
            evidence = self._slopes(self.cells(rows) if cells is None else cells)
        evidence *= rows.data
        return evidence

    def _slopes(self, cells: Array) -> Array:
        by_class = self._table.slopes(cells)
        slopes: Array = by_class[SPAM] - by_class[HAM]
        return slopes

    def left_out_scores(self, entries: Sequence[Entry], label: int) -> Array:
        """How learned messages would score without their own counts."""
        rows = self.stored_rows(entries)
        weights = labels_and_weights(entries)[1] * self._count_per_weight
        cells = self.cells(rows)
        cells[label] -= rows.data * rows.spread(weights)
        return self.scores(rows, cells)

    def shares(self, row: Rows) -> Array:
        """What each feature of one message adds to its score."""
        return self._scaled(self._evidence(row), row)

    def _scaled(self, scores: Array, rows: Rows) -> Array:
        return scores


class BernoulliScorer(Scorer):
    """Presence and absence of features, with the same message weights."""

    needs_whole_table = True  # absent features count too
    _count_per_weight = 1 / 16  # about the value that a feature has in the multinomial model

    def _new_table(self) -> CountTable:
        table = BernoulliTable(2, N_PLACES)
        # Laplace smoothing alone expects half of all columns in every message, and the millions
        # that are absent would outvote the words. Empty documents say that features are rare.
        table.documents += N_PLACES
        return table

    def rows(self, indptr: Array, columns: Array) -> Rows:
        return Rows(indptr, columns, np.ones(len(columns)))

    def _scaled(self, scores: Array, rows: Rows) -> Array:
        # Features are far from independent, so the plain sum is much too sure of itself.
        scaled: Array = scores / np.sqrt(np.maximum(np.diff(rows.indptr), 1))
        return scaled


SCORERS = {"multinomial": Scorer, "bernoulli": BernoulliScorer}


def labels_and_weights(stored: Sequence[Entry | Change], sign: int = 1) -> tuple[Array, Array]:
    labels = np.array([each.label for each in stored], np.intp)
    return labels, np.array([sign * each.weight for each in stored], np.float64)
