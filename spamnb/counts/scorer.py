"""Scores from counts that lie in layers: the shared ones, a user's own, and a draft."""

from typing import NamedTuple

import numpy as np

from spamnb.counts.hashed import Counts, TableCounts
from spamnb.counts.kinds import Kind
from spamnb.rows import HAM, SPAM, Array, Rows


class Scorer(NamedTuple):
    """A score is the log-odds of spam under a uniform prior."""

    kind: Kind
    shared: TableCounts
    ignored: Array  # sorted columns that count for nothing
    shared_share: float = 1.0  # how much the shared counts count beside a user's own
    own: Counts | None = None
    draft: Counts | None = None  # what a learner has added and not yet stored

    def add_row(self, row: Rows, label: int, weight: float) -> None:
        """Count a row in the top layer, which the caller must have to itself."""
        top = self.draft or self.own or self.shared
        self.kind.add(top, row, np.array([label]), np.array([weight]))

    def sums(self) -> Array:
        """Only the shared model's sums smooth the counts."""
        sums = self.shared.sums
        return sums + self.draft.sums if self.draft and not self.own else sums

    def cells(self, columns: Array) -> Array:
        cells = self.shared.cells(columns)
        if self.own:
            cells *= self.shared_share
            cells += self.own.cells(columns)
        if self.draft:
            cells += self.draft.cells(columns)
        return cells

    def scores(self, rows: Rows) -> Array:
        return self._total(rows, self._current_slopes(rows.indices))

    def left_out_scores(self, rows: Rows, labels: Array, weights: Array) -> Array:
        """How learned rows would score if each one's own counts were not there."""
        cells, rows = self.cells(rows.indices), self.kind.valued(rows)
        ends = rows.indptr.tolist()
        for i in weights.nonzero()[0].tolist():
            span = slice(ends[i], ends[i + 1])
            cells[labels[i], span] -= rows.data[span] * (weights[i] * self.kind.count_per_weight)
        return self._total(rows, self._slopes(rows.indices, cells))

    def left_out_score(self, row: Rows, label: int, weight: float) -> float:
        return float(self.left_out_scores(row, np.array([label]), np.array([weight]))[0])

    def shares(self, row: Rows) -> Array:
        """What each feature of one message adds to its score."""
        return self.kind.scaled(self._current_slopes(row.indices) * self.kind.valued(row).data, row)

    def _total(self, rows: Rows, slopes: Array) -> Array:
        slopes *= self.kind.valued(rows).data
        total = rows.sum(slopes)
        if self.kind.counts_absence:
            total += self.kind.baseline(self.sums())
        return self.kind.scaled(total, rows)

    def _current_slopes(self, columns: Array) -> Array:
        if self.own or self.draft:
            return self._slopes(columns, self.cells(columns))
        return self.shared.slopes(columns, self._slopes)

    def _slopes(self, columns: Array, cells: Array) -> Array:
        by_class = self.kind.slopes(cells, self.sums())
        slopes: Array = by_class[SPAM] - by_class[HAM]
        if len(self.ignored):
            slopes *= self.ignored.take(self.ignored.searchsorted(columns), mode="clip") != columns
        return slopes
