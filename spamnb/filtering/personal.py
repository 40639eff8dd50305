"""A user's own counts, on top of the shared ones."""

import math
from collections.abc import Sequence

import numpy as np

from spamnb.errors import InputError
from spamnb.filtering.kinds import KINDS
from spamnb.filtering.scorer import Scorer, TableScorer, sum_few
from spamnb.rows import Array, Rows
from spamnb.store.records import Change, Entry, State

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
    """Counts for a few sorted columns, kept small so that a server can hold many users.

    Most columns come from one message and share their counts with many others, so each pair of
    counts is stored once. Nothing here ever changes, so threads can share it.
    """

    def __init__(self, columns: Array, counts: Array) -> None:
        self._columns = columns
        # Viewed as one number, a column's two counts are sorted and copied many times faster.
        self._pairs, numbers = np.unique(counts.view(np.int64).ravel(), return_inverse=True)
        self._pair_numbers = numbers.astype(np.min_scalar_type(len(self._pairs)))
        self.nbytes = columns.nbytes + self._pairs.nbytes + self._pair_numbers.nbytes

    def plus(self, model: str, stored: Sequence[Entry | Change]) -> "PersonalCounts":
        if not stored:
            return self
        added, amounts = sum_few(KINDS[model], stored)
        places, found = self._search(added)
        gaps = places[~found]
        columns = np.insert(self._columns, gaps, added[~found])
        counts = _as_counts(np.insert(self._pairs.take(self._pair_numbers), gaps, 0))
        counts[columns.searchsorted(added)] += amounts.T
        return PersonalCounts(columns, counts)

    def cells(self, rows: Rows) -> Array:
        places, found = self._search(rows.indices)
        return _as_counts(self._pairs.take(self._pair_numbers.take(places)) * found).T

    def _search(self, columns: Array) -> tuple[Array, Array]:
        places = self._columns.searchsorted(columns)
        return places, self._columns.take(places) == columns


def _as_counts(pairs: Array) -> Array:
    return pairs.view(np.float32).reshape(-1, 2)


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
