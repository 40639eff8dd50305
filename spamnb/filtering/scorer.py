"""Counts for ham and spam, and the scores that follow from them."""

from collections.abc import Iterable, Sequence

import numpy as np

from spamnb.filtering.kinds import KINDS, Kind
from spamnb.filtering.vocabulary import N_PLACES, Vocabulary
from spamnb.models.counts import CountTable
from spamnb.rows import Array, Rows
from spamnb.store.ledger import Ledger
from spamnb.store.packing import unpack_columns
from spamnb.store.records import HAM, SPAM, Change, Entry


class Scorer:
    """A score is the log-odds of spam under a uniform prior. Subclasses hold the counts."""

    kind: Kind
    table: CountTable

    def add(self, rows: Rows, labels: Array, weights: Array) -> None:
        raise NotImplementedError

    def cells(self, rows: Rows) -> Array:
        """The counts under the rows' entries, shaped (2, entries)."""
        raise NotImplementedError

    def stored_rows(self, stored: Sequence[Entry | Change]) -> Rows:
        return _rows(self.kind, stored)

    def apply(self, stored: Sequence[Entry | Change], sign: int = 1) -> None:
        if stored:
            self.add(self.stored_rows(stored), _labels(stored), sign * _weights(stored))

    def scores(self, rows: Rows, cells: Array | None = None) -> Array:
        baseline = self.table.baseline()
        total = rows.sum(self._evidence(rows, cells)) + (baseline[SPAM] - baseline[HAM])
        return self.kind.scaled(total, rows)

    def left_out_scores(self, entries: Sequence[Entry], label: int, share: float = 1) -> Array:
        """How learned messages would score without their own counts, which count by `share`."""
        rows = self.stored_rows(entries)
        cells = self.cells(rows)
        amounts = _weights(entries) * (self.kind.count_per_weight * share)
        cells[label] -= rows.data * rows.spread(amounts)
        return self.scores(rows, cells)

    def shares(self, row: Rows) -> Array:
        """What each feature of one message adds to its score."""
        return self.kind.scaled(self._evidence(row, None), row)

    def _evidence(self, rows: Rows, cells: Array | None) -> Array:
        evidence = self._slopes_at(rows) if cells is None else self._slopes(cells)
        evidence *= rows.data
        return evidence

    def _slopes_at(self, rows: Rows) -> Array:
        return self._slopes(self.cells(rows))

    def _slopes(self, cells: Array) -> Array:
        by_class = self.table.slopes(cells)
        slopes: Array = by_class[SPAM] - by_class[HAM]
        return slopes


class TableScorer(Scorer):
    """Counts in a table that has room for every column."""

    def __init__(self, model: str, *, is_large: bool = False) -> None:
        self.kind = KINDS[model]
        self.table = self.kind.new_table()
        self._vocabulary = Vocabulary(is_large=is_large)
        # Each place's slope, once so much has been scored since the last change that it pays.
        self._all_slopes: Array | None = None
        self._scored_entries = 0

    def add(self, rows: Rows, labels: Array, weights: Array) -> None:
        self._all_slopes, self._scored_entries = None, 0
        placed = Rows(rows.indptr, self._vocabulary.admit(rows.indices), rows.data)
        self.table.add(placed, labels, weights * self.kind.count_per_weight)

    def cells(self, rows: Rows) -> Array:
        return self.table.cells(Rows(rows.indptr, self._vocabulary.find(rows.indices), rows.data))

    def _slopes_at(self, rows: Rows) -> Array:
        size = len(self._vocabulary)
        if self._scored_entries < size // 2:
            self._scored_entries += len(rows.indices)
            return super()._slopes_at(rows)
        if self._all_slopes is None:
            self._all_slopes = self._slopes(self.table.counts[:, :size].copy())
        return self._all_slopes.take(self._vocabulary.find(rows.indices), mode="wrap")

    def snapshot(self) -> tuple[Array, Array, bytes]:
        """The columns in use, their counts shaped (2, columns), and the table's sums."""
        columns = self._vocabulary.columns()
        counts = self.table.counts.take(self._vocabulary.find(columns), axis=1)
        return columns, counts, self.sums()

    def sums(self) -> bytes:
        return np.array([self.table.totals, self.table.documents], "<f8").tobytes()

    def restore(self, cells: Iterable[tuple[Array, Array, Array]], sums: bytes) -> None:
        """Fill a new scorer from a snapshot's classes, columns and counts."""
        for labels, columns, counts in cells:
            self.table.add_at(self._vocabulary.append(columns) + labels * np.intp(N_PLACES), counts)
        self.table.totals[:], self.table.documents[:] = np.frombuffer(sums, "<f8").reshape(2, 2)


def sum_ledger(ledger: Ledger, model: str) -> TableScorer:
    """Count every message of one owner afresh."""
    scorer = TableScorer(model)
    for page in ledger.pages(weighted=True):
        scorer.apply(page)
    return scorer


def sum_few(kind: Kind, stored: Sequence[Entry | Change]) -> tuple[Array, Array]:
    """The columns of some messages, and their counts. A `TableScorer` is slow to set up."""
    rows = _rows(kind, stored)
    columns, places = np.unique(rows.indices, return_inverse=True)
    table = CountTable(2, len(columns))
    weights = _weights(stored) * kind.count_per_weight
    table.add(Rows(rows.indptr, places, rows.data), _labels(stored), weights)
    return columns, table.counts


def _rows(kind: Kind, stored: Sequence[Entry | Change]) -> Rows:
    return kind.rows(*unpack_columns([each.features for each in stored]))


def _labels(stored: Sequence[Entry | Change]) -> Array:
    return np.array([each.label for each in stored], np.intp)


def _weights(stored: Sequence[Entry | Change]) -> Array:
    return np.array([each.weight for each in stored], np.float64)
