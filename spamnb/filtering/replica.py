"""Count tables in memory that follow the ledger."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from spamnb import limits
from spamnb.errors import ModelError, SpamnbError, TemporaryError
from spamnb.filtering.kinds import KINDS
from spamnb.filtering.personal import PersonalScorer, combined_state
from spamnb.filtering.scorer import Scorer, TableScorer, sum_ledger
from spamnb.filtering.update import SharedUpdate
from spamnb.filtering.users import Users
from spamnb.rows import Array
from spamnb.store.ledger import Ledger
from spamnb.store.packing import Damaged
from spamnb.store.records import SHARED, State

_REMOTE_POLL_SECONDS = 0.2


class Replica:
    """Safe to share between threads. Once it is loaded, scoring outlives the ledger's troubles."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.state = State()
        self.is_closed = False
        self._scorer: TableScorer | None = None
        self._is_current = False  # whether the scorer is the sum of the ledger at `state`
        self._is_reachable = True
        self._has_glanced = False
        self._snapshot_is_damaged = False
        # Taken in this order. A learner can wait for the ledger without holding up scoring.
        self._ledger_lock = threading.RLock()
        self.table_lock = threading.RLock()
        self._users = Users(self.table_lock)

    def close(self) -> None:
        with self._ledger_lock, self.table_lock:
            self.ledger.close()
            self._scorer, self._users, self.is_closed = None, Users(self.table_lock), True

    @contextmanager
    def reading(self) -> Iterator[State]:
        """A consistent view of the ledger, with no need for the table."""
        with self._ledger_lock, self._transaction() as state:
            yield state

    def _transaction(self, *, write: bool = False) -> AbstractContextManager[State]:
        if self.is_closed:
            raise SpamnbError("this SpamFilter is closed")
        return self.ledger.transaction(write=write)

    def scoring(self, user: str = SHARED, columns: Array | None = None) -> tuple[Scorer, State]:
        """An up-to-date scorer, to be used under `table_lock`, and its cut-offs.

        Given one message's `columns`, the first call reads only the counts that they need: a
        process that filters a single message then takes no longer as the model grows.
        """
        if self._scorer is None:
            with self.reading() as state:
                if columns is not None and not self._has_glanced and self._scorer is None:
                    self._has_glanced = True
                    return self._glance(state, user, columns)
                self._catch_up(state)
        elif not self.ledger.database.is_remote and self._ledger_lock.acquire(blocking=False):
            try:
                self.poll()
            finally:
                self._ledger_lock.release()
        return self.loaded(user)

    def _glance(self, state: State, user: str, columns: Array) -> tuple[Scorer, State]:
        shared, ledger = self._load(state, columns), self.ledger.of(user)
        if user and state.version and (own := ledger.state()).version:
            counts = sum_ledger(ledger, state.model)
            return PersonalScorer(shared, own, counts), combined_state(state, own)
        return shared, state

    def loaded(self, user: str) -> tuple[Scorer, State]:
        """Like `scoring`, after a call to it, with no new look at the ledger."""
        own = self._users.states.get(user)
        if own and self._users.counts(user)[0] < own.version and self._is_reachable:
            self._is_reachable = self._load_user(user)
        with self.table_lock:
            assert self._scorer
            if own and (counts := self._users.counts(user)[1]):
                return PersonalScorer(self._scorer, own, counts), combined_state(self.state, own)
            return self._scorer, self.state

    def _load_user(self, user: str) -> bool:
        """On failure, the older counts or the shared model are a better answer than an error."""
        if not self._ledger_lock.acquire(timeout=limits.READ_WAIT_SECONDS):
            return False
        try:
            with self._transaction() as state:
                self._catch_up(state)
                if own := self._users.states.get(user):
                    self._users.catch_up(self.ledger.of(user), combined_state(state, own))
        except SpamnbError as error:
            return not isinstance(error, TemporaryError)  # waiting again would hold up all mail
        finally:
            self._ledger_lock.release()
        return True

    def poll(self) -> None:
        with self._ledger_lock:
            latest = None if self.is_closed else self.ledger.peek()
            if latest or self.ledger.database.is_remote:  # a file is busy during every commit
                self._is_reachable = bool(latest)
            if latest and (latest != self.state[:2] or not self._is_current):
                # What is in memory is a better answer than an error.
                with suppress(SpamnbError), self._transaction() as state:
                    self._catch_up(state)

    @contextmanager
    def writing(self) -> Iterator[SharedUpdate]:
        """One transaction that changes the ledger and the table together, or neither."""
        with self._ledger_lock:
            update = None
            try:
                with self._transaction(write=True) as state:
                    scorer = self._catch_up(state)
                    with self.table_lock:
                        update = SharedUpdate(self.ledger, scorer, state, self._users)
                        update.needs_snapshot = self._snapshot_is_damaged
                        self._is_current = False
                        yield update
                    update.save()
                    users = self.ledger.users(state.version) if update.users else {}
            except BaseException:
                if update:
                    with self.table_lock:
                        update.undo()
                raise
            with self.table_lock:
                self._users.apply(users, state, update.state, deleted=update.users.keys() - users)
                self._scorer, self.state, self._is_current = update.scorer, update.state, True
                self._snapshot_is_damaged, self._is_reachable = False, True

    def _catch_up(self, state: State) -> TableScorer:
        known, scorer = self.state, self._scorer
        is_same_ledger = known.origin == state.origin and known.version <= state.version
        if scorer and self._is_current and is_same_ledger and state.changes_after <= known.version:
            if known == state:
                return scorer
            changes = self.ledger.changes_since(known.version)
            with self.table_lock:
                self._is_current = False
                scorer.apply(changes)
            # A backup that was put back and taught since has the same origin, but other sums.
            if scorer.sums() != state.table_sums:
                scorer, known = self._load(state), State()
        else:
            if not scorer and self.ledger.database.is_remote:
                threading.Thread(target=_follow, args=(weakref.ref(self),), daemon=True).start()
            scorer = self._load(state)
        since = known.version if is_same_ledger and state.users_after <= known.version else 0
        users = self.ledger.users(since) if state.version else {}
        deleted = () if since else self._users.states.keys() - users
        with self.table_lock:
            self._users.apply(users, known, state, deleted)
            self._scorer, self.state, self._is_current = scorer, state, True
        return scorer

    def _load(self, state: State, columns: Array | None = None) -> TableScorer:
        if state.model not in KINDS:
            raise ModelError(f"{self.ledger.name} needs the {state.model!r} model; upgrade spamnb")
        scorer = TableScorer(state.model, is_large=columns is None)
        if not state.version:
            return scorer
        try:
            if state.snapshot_version:
                wanted = None if scorer.kind.needs_whole_table else columns
                scorer.restore(self.ledger.read_snapshot(wanted), state.snapshot_sums)
            scorer.apply(self.ledger.changes_since(state.snapshot_version))
        except (Damaged, ValueError):  # the latter from sums of the wrong length
            self._snapshot_is_damaged = True
            return sum_ledger(self.ledger, state.model)
        return scorer


def _follow(reference: weakref.ref[Replica]) -> None:
    """Poll a remote ledger in the background, so that a verdict never waits for the network."""
    while True:
        time.sleep(_REMOTE_POLL_SECONDS)
        replica = reference()
        if replica is None or replica.is_closed:
            return
        replica.poll()
        del replica
