"""One write to the model: its changes, and how they are saved for other readers."""

import os
from contextlib import AbstractContextManager, nullcontext

from spamnb.filtering.personal import PersonalScorer, combined_state
from spamnb.filtering.scorer import Scorer, TableScorer, sum_ledger
from spamnb.filtering.users import Users
from spamnb.store.ledger import MAX_CHANGES, Ledger
from spamnb.store.records import LABELS, Change, State

# A reader that is further behind sums the user's ledger again.
_MAX_PERSONAL_CHANGES = 32


class Update:
    """What a write transaction has done so far to one owner's model."""

    scorer: Scorer

    def __init__(self, ledger: Ledger, state: State) -> None:
        self.ledger = ledger
        self.state = self.first_state = state
        self.changes: list[Change] = []  # those already made to the scorer

    def count(self, label: int, messages: int) -> None:
        name = LABELS[label]
        self.state = self.state._replace(**{name: getattr(self.state, name) + messages})

    def recount(self) -> None:
        """Start again from the ledger, after its rows or the kind of model were changed."""
        self.state = self.state._replace(**self.ledger.count())  # type: ignore[arg-type]


class SharedUpdate(Update):
    """The whole transaction, including what it does to personal models."""

    scorer: TableScorer

    def __init__(
        self, ledger: Ledger, scorer: TableScorer, state: State, known_users: Users
    ) -> None:
        super().__init__(ledger, state)
        self.known_users = known_users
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
        is_same = self.state == self.first_state and self.state.origin
        if is_same and not (self.changes or self.needs_snapshot or self.users):
            return
        version = self.state.version + 1
        origin = self.state.origin or os.urandom(8).hex()
        self.state = self.state._replace(
            version=version, origin=origin, table_sums=self.scorer.sums()
        )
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
        ledger.write_snapshot(columns, counts)
        ledger.drop_changes(changes_after)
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
        if name in shared.users or shared.state.model != shared.first_state.model:
            self._sum_ledger()  # what is in memory is from before this transaction
        else:
            counts = shared.known_users.catch_up(ledger, self.state)
            added = TableScorer(self.state.model)
            self.scorer = PersonalScorer(shared.scorer, self.state, counts, added)

    def __enter__(self) -> "PersonalUpdate":
        return self

    def __exit__(self, *exception: object) -> None:
        if exception[0] or not (
            self.state != self.first_state or self.changes or self._is_recounted
        ):
            return
        ledger, version = self.ledger, self.shared.first_state.version + 1
        waiting = len(self.changes) + ledger.count_changes_since(0)
        if self._is_recounted or waiting > _MAX_PERSONAL_CHANGES:
            ledger.drop_changes(version)
            self.state = self.state._replace(changes_after=version)
        else:
            ledger.record(version, self.changes)
        self.shared.users[ledger.owner] = self.state

    def count(self, label: int, messages: int) -> None:
        super().count(label, messages)
        self.scorer.follow(self.state)

    def recount(self) -> None:
        super().recount()
        self._sum_ledger()
        self._is_recounted = True

    def _sum_ledger(self) -> None:
        own = sum_ledger(self.ledger, self.state.model)
        self.scorer = PersonalScorer(self.shared.scorer, self.state, own)


def updating(shared: SharedUpdate, owner: str) -> AbstractContextManager[Update]:
    """The part of a transaction that belongs to a user, or to the shared model."""
    return PersonalUpdate(shared, owner) if owner else nullcontext(shared)
