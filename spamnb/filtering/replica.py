"""A count table in memory that follows the ledger."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamnb.errors import ModelError, SpamnbError
from spamnb.filtering.scorer import SCORERS, Scorer
from spamnb.filtering.update import Update, sum_ledger
from spamnb.rows import Array
from spamnb.store.ledger import Ledger, State
from spamnb.store.packing import Damaged


class Replica:
    """Safe to share between threads. Scoring never waits for another process once it is loaded."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.state = State()
        self._scorer: Scorer | None = None
        self._is_current = False  # whether the scorer is the sum of the ledger at `state`
        self._has_glanced = False
        # Taken in this order. A learner can wait for the ledger without holding up scoring.
        self._ledger_lock = threading.RLock()
        self._table_lock = threading.RLock()

    def close(self) -> None:
        with self._ledger_lock, self._table_lock:
            self.ledger.close()
            self._scorer, self._is_current = None, False

    @contextmanager
    def reading(self) -> Iterator[State]:
        """A consistent view of the ledger, with no need for the table."""
        with self._ledger_lock, self.ledger.transaction() as state:
            yield state

    def scoring(self, columns: Array | None = None) -> tuple[threading.RLock, Scorer, State]:
        """An up-to-date scorer, and the lock to hold while using it.

        Given one message's `columns`, the first call reads only the counts that they need: a
        process that filters a single message then takes no longer as the model grows.
        """
        if self._scorer is None:
            with self.reading() as state:
                if columns is not None and not self._has_glanced and self._scorer is None:
                    self._has_glanced = True
                    return self._table_lock, self._load(state, columns), state
                return self._table_lock, self._catch_up(state), state
        if self._ledger_lock.acquire(blocking=False):
            try:
                self._poll()
            finally:
                self._ledger_lock.release()
        with self._table_lock:
            return self._table_lock, self._scorer, self.state

    def _poll(self) -> None:
        latest = self.ledger.peek()
        if latest and (latest != self.state[:2] or not self._is_current):
            # What is in memory is a better answer than an error.
            with suppress(SpamnbError), self.ledger.transaction() as state:
                self._catch_up(state)

    @contextmanager
    def writing(self) -> Iterator[Update]:
        """One transaction that changes the ledger and the table together, or neither."""
        with self._ledger_lock:
            update = None
            try:
                with self.ledger.transaction(write=True) as state, self._table_lock:
                    update = Update(self.ledger, self._catch_up(state), state)
                    self._is_current = False
                    yield update
                    update.save()
            except BaseException:
                if update:
                    with self._table_lock:
                        update.undo()
                raise
            with self._table_lock:
                self._scorer, self.state, self._is_current = update.scorer, update.state, True

    def _catch_up(self, state: State) -> Scorer:
        known, scorer = self.state, self._scorer
        can_follow = (
            self._is_current
            and known.origin == state.origin
            and state.changes_after <= known.version <= state.version
        )
        if scorer and can_follow:
            changes = self.ledger.changes_since(known.version) if known != state else []
        else:
            scorer, changes = self._load(state), []
        with self._table_lock:
            self._is_current = False
            scorer.apply(changes)
            self._scorer, self.state, self._is_current = scorer, state, True
        return scorer

    def _load(self, state: State, columns: Array | None = None) -> Scorer:
        if state.model not in SCORERS:
            raise ModelError(f"{self.ledger.name} needs the {state.model!r} model; upgrade spamnb")
        scorer = SCORERS[state.model]()
        if not state.version:
            return scorer
        try:
            if state.snapshot_version:
                wanted = None if scorer.needs_whole_table else columns
                scorer.restore(self.ledger.read_snapshot(wanted), state.snapshot_sums)
            scorer.apply(self.ledger.changes_since(state.snapshot_version))
        except (Damaged, ValueError):  # the latter from sums of the wrong length
            return sum_ledger(self.ledger, state.model)
        return scorer
