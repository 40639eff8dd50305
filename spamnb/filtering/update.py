"""One write to the model: its changes, and how they are saved for other readers."""

import os
from contextlib import AbstractContextManager, nullcontext

from spamnb.filtering.personal import PersonalScorer, combined_state, sum_personal_ledger
from spamnb.filtering.scorer import Scorer, SharedScorer, sum_ledger
from spamnb.store.ledger import MAX_CHANGES, Ledger
from spamnb.store.records import LABELS, Change, State


class Update:
    """What a write transaction has done so far to one owner's model."""

    scorer: Scorer

    def __init__(self, ledger: Ledger, state: State) -> None:
        self.ledger = ledger
        self.state = self._first_state = state
        self.changes: list[Change] = []  # those already made to the scorer

    def count(self, label: int, messages: int) -> None:
        name = LABELS[label]
        self.state = self.state._replace(**{name: getattr(self.state, name) + messages})

    def recount(self) -> None:
        """Start again from the ledger, after its rows or the kind of model were changed."""
        self.state = self.state._replace(**self.ledger.count())  # type: ignore[arg-type]


class SharedUpdate(Update):
    """The whole transaction, including what it does to personal models."""

    scorer: SharedScorer

    def __init__(self, ledger: Ledger, scorer: SharedScorer, state: State) -> None:
        super().__init__(ledger, state)
        self.scorer = self._first_scorer = scorer
        self.needs_snapshot = False
        self.users: dict[str, State | None] = {}  # those changed; None if deleted

    def recount(self) -> None:
        super().recount()
        self.undo()
        self.scorer = sum_ledger(self.ledger, self.state.model)
        self.needs_snapshot = True

    def undo(self) -> None:
        if self.scorer is self._first_scorer:
            self.scorer.apply(self.changes, sign=-1)
        self.changes = []

    def delete_user(self, name: str) -> None:
        self.ledger.of(name).erase()
        self.users[name] = None

    def save(self) -> None:
        is_same = self.state == self._first_state and self.state.origin
        if is_same and not (self.changes or self.needs_snapshot or self.users):
            return
        version = self.state.version + 1
        origin = self.state.origin or os.urandom(8).hex()
        self.state = self.state._replace(version=version, origin=origin)
        self._save_counts(version)
        for name, own in self.users.items():
            if own:
                self.ledger.of(name).save_state(own._replace(version=version))
            else:
                self.state = self.state._replace(users_after=version)
        self.ledger.save_state(self.state)

    def _save_counts(self, version: int) -> None:
        ledger, previous = self.ledger, self.state.snapshot_version
        if self.needs_snapshot or len(self.changes) > MAX_CHANGES:
            changes_after = version
        elif not self.changes:
            return
        else:
            ledger.record(version, self.changes)
            if ledger.count_changes_since(previous) <= MAX_CHANGES:
                return
            changes_after = previous  # these stay, so that running readers need not reload
        columns, counts, sums = self.scorer.snapshot()
        ledger.write_snapshot(columns, counts, changes_after)
        self.state = self.state._replace(
            changes_after=changes_after, snapshot_version=version, snapshot_sums=sums
        )


class PersonalUpdate(Update):
    """It works on counts of its own, so there is nothing to undo. Use it in a `with`."""

    scorer: PersonalScorer

    def __init__(self, shared: SharedUpdate, name: str) -> None:
        ledger = shared.ledger.of(name)
        super().__init__(ledger, combined_state(shared.state, ledger.state()))
        self.shared = shared
        self._is_recounted = False
        self.scorer = sum_personal_ledger(ledger, shared.scorer, self.state)

    def __enter__(self) -> "PersonalUpdate":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.state != self._first_state or self.changes or self._is_recounted:
            self.shared.users[self.ledger.owner] = self.state

    def count(self, label: int, messages: int) -> None:
        super().count(label, messages)
        self.scorer.follow(self.state)

    def recount(self) -> None:
        super().recount()
        self.scorer = sum_personal_ledger(self.ledger, self.shared.scorer, self.state)
        self._is_recounted = True


def updating(shared: SharedUpdate, owner: str) -> AbstractContextManager[Update]:
    """The part of a transaction that belongs to a user, or to the shared model."""
    return PersonalUpdate(shared, owner) if owner else nullcontext(shared)
