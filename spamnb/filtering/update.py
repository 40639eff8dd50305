"""One write to the model: its changes, and how they are saved for other readers."""

import os

from spamnb.filtering.scorer import SCORERS, Scorer
from spamnb.store.ledger import MAX_CHANGES, Change, Ledger, State


def sum_ledger(ledger: Ledger, model: str) -> Scorer:
    """Count every learned message afresh."""
    scorer = SCORERS[model]()
    for page in ledger.pages(weighted=True):
        scorer.apply(page)
    return scorer


class Update:
    """What one write transaction has done so far."""

    def __init__(self, ledger: Ledger, scorer: Scorer, state: State) -> None:
        self.ledger = ledger
        self.scorer = self._first_scorer = scorer
        self.state = self._first_state = state
        self.changes: list[Change] = []  # those already made to the scorer

    def recount(self) -> None:
        """Replace the table with the sum of the ledger, under the model that `state` names."""
        self.undo()
        self.scorer = sum_ledger(self.ledger, self.state.model)

    def undo(self) -> None:
        if self.scorer is self._first_scorer:
            self.scorer.apply(self.changes, sign=-1)
        self.changes = []

    def save(self) -> None:
        state, ledger = self.state, self.ledger
        recounted = self.scorer is not self._first_scorer
        if state.origin and state == self._first_state and not self.changes and not recounted:
            return
        version = state.version + 1
        state = state._replace(version=version, origin=state.origin or os.urandom(8).hex())
        too_many = recounted or len(self.changes) > MAX_CHANGES
        if not too_many:
            ledger.record(version, self.changes)
        if too_many or ledger.count_changes_since(state.snapshot_version) > MAX_CHANGES:
            # The changes since the old snapshot stay, so that running readers need not reload.
            changes_after = version if too_many else state.snapshot_version
            columns, counts, sums = self.scorer.snapshot()
            ledger.write_snapshot(columns, counts, changes_after)
            ledger.drop_idle_features()
            state = state._replace(
                changes_after=changes_after,
                snapshot_version=version,
                snapshot_sums=sums,
            )
        ledger.save_state(state)
        self.state = state
