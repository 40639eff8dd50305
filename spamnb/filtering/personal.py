"""A user's own counts, on top of the shared ones."""

import math
from collections.abc import Sequence

import numpy as np

from spamnb.errors import InputError
from spamnb.filtering.scorer import Scorer, TableScorer
from spamnb.rows import Array, Rows
from spamnb.store.records import State

_MAX_NAME_CHARS = 320  # the longest mail address


def check_name(user: str) -> str:
    if not (0 < len(user) <= _MAX_NAME_CHARS and user.isprintable() and user == user.strip()):
        raise InputError(
            f"a user name is 1 to {_MAX_NAME_CHARS} printable characters, with no outer spaces"
        )
    return user


def combined_state(shared: State, own: State) -> State:
    """A user's state with the shared settings, and cut-offs no bolder than the shared ones."""
    own = own._replace(model=shared.model, false_positive_rate=shared.false_positive_rate)
    if math.isinf(shared.spam_above):
        return own
    own_cutoff = own.spam_above if math.isfinite(own.spam_above) else 0.0
    return own._replace(ham_below=shared.ham_below, spam_above=max(shared.spam_above, own_cutoff))


class PersonalCounts:
    """Counts for a few sorted columns, at 12 bytes each, so that a server can hold many users.

    They never change, so threads can share them.
    """

    def __init__(self, columns: Array, counts: Array) -> None:
        self._columns, self._counts = columns, counts
        self.nbytes = columns.nbytes + counts.nbytes

    def plus(self, table: TableScorer) -> "PersonalCounts":
        added, amounts, _ = table.snapshot()
        places, found = self._search(added)
        columns = np.insert(self._columns, places[~found], added[~found])
        # Viewed as one number, a column's two counts are copied many times faster.
        pairs = np.insert(self._counts.view(np.int64).ravel(), places[~found], 0)
        counts = pairs.view(np.float32).reshape(-1, 2)
        counts[columns.searchsorted(added)] += amounts.T
        return PersonalCounts(columns, counts)

    def cells(self, rows: Rows) -> Array:
        places, found = self._search(rows.indices)
        return self._counts.take(np.where(found, places, -1), axis=0).T

    def _search(self, columns: Array) -> tuple[Array, Array]:
        places = self._columns.searchsorted(columns)
        return places, self._columns.take(places) == columns


# The last column is past all real ones, so that every search lands on something.
NO_COUNTS = PersonalCounts(np.array([2**32 - 1], np.uint32), np.zeros((1, 2), np.float32))


class PersonalScorer(Scorer):
    """The shared counts, faded, plus each of the `own` counts."""

    def __init__(
        self, shared: TableScorer, state: State, *own: PersonalCounts | TableScorer
    ) -> None:
        self.kind, self.table = shared.kind, shared.table
        self._shared, self._own = shared, own
        self.follow(state)

    def follow(self, state: State) -> None:
        """Let the shared counts fade to a quarter as the user's own mail comes in."""
        self.shared_share = 0.25 + 0.75 / (1 + min(state.ham, state.spam) / 15)

    def add(self, rows: Rows, labels: Array, weights: Array) -> None:
        newest = self._own[-1]
        assert isinstance(newest, TableScorer)
        newest.add(rows, labels, weights)

    def cells(self, rows: Rows) -> Array:
        return self.blend(self._shared.cells(rows), rows)

    def blend(self, shared_cells: Array, rows: Rows) -> Array:
        """Turn the shared counts under the rows into this user's, in place."""
        shared_cells *= self.shared_share
        for counts in self._own:
            shared_cells += counts.cells(rows)
        return shared_cells


def score_each(shared: Scorer, scorers: Sequence[Scorer], rows: Rows) -> Array:
    """Score each row by its own scorer, doing as much as possible for all at once."""
    if all(scorer is shared for scorer in scorers):
        return shared.scores(rows)
    cells = shared.cells(rows)
    for i, scorer in enumerate(scorers):
        if isinstance(scorer, PersonalScorer):
            scorer.blend(cells[:, rows.indptr[i] : rows.indptr[i + 1]], rows.row(i))
    return shared.scores(rows, cells)
