"""A user's own counts, on top of the shared ones."""

import math

import numpy as np

from spamnb.errors import InputError
from spamnb.filtering.scorer import Scorer, SharedScorer
from spamnb.rows import Array, Rows
from spamnb.store.ledger import Ledger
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
    """Counts for a few sorted columns, at 12 bytes each, so that a server can hold many users."""

    def __init__(self) -> None:
        # The last column is past all real ones, so that every search lands on something.
        self._columns = np.array([2**32 - 1], np.uint32)
        self._counts = np.zeros((1, 2), np.float32)

    @property
    def nbytes(self) -> int:
        return self._columns.nbytes + self._counts.nbytes

    def add(self, columns: Array, labels: Array, amounts: Array) -> None:
        places, found = self._search(columns)
        if not found.all():
            new = np.unique(columns[~found])
            before = self._columns.searchsorted(new)
            self._columns = np.insert(self._columns, before, new)
            self._counts = np.insert(self._counts, before, 0, axis=0)
            places = self._columns.searchsorted(columns)
        np.add.at(self._counts.ravel(), 2 * places + labels, amounts.astype(np.float32))

    def cells(self, columns: Array) -> Array:
        places, found = self._search(columns)
        return self._counts.take(np.where(found, places, -1), axis=0).T

    def _search(self, columns: Array) -> tuple[Array, Array]:
        places = self._columns.searchsorted(columns)
        return places, self._columns.take(places) == columns


class PersonalScorer(Scorer):
    def __init__(self, shared: SharedScorer, counts: PersonalCounts, state: State) -> None:
        self.kind, self.table = shared.kind, shared.table
        self.counts = counts
        self._shared = shared
        self.follow(state)

    def follow(self, state: State) -> None:
        """Let the shared counts fade to a quarter as the user's own mail comes in."""
        self.shared_share = 0.25 + 0.75 / (1 + min(state.ham, state.spam) / 15)

    def add(self, rows: Rows, labels: Array, weights: Array) -> None:
        amounts = rows.data * rows.spread(weights * self.kind.count_per_weight)
        self.counts.add(rows.indices, rows.spread(labels), amounts)

    def cells(self, rows: Rows) -> Array:
        cells = self._shared.cells(rows)
        cells *= self.shared_share
        cells += self.counts.cells(rows.indices)
        return cells


def sum_personal_ledger(ledger: Ledger, shared: SharedScorer, state: State) -> PersonalScorer:
    scorer = PersonalScorer(shared, PersonalCounts(), state)
    scorer.add_ledger(ledger)
    return scorer
