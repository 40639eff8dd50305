"""The personal models that a process keeps in memory."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterable

from spamnb import limits
from spamnb.filtering.personal import NO_COUNTS, PersonalCounts
from spamnb.store.ledger import Ledger
from spamnb.store.records import State


class Users:
    """Every user's state, and the counts of those who had mail most recently."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock
        self.states: dict[str, State] = {}
        self._counts: OrderedDict[str, tuple[int, PersonalCounts]] = OrderedDict()
        self._bytes = 0

    def apply(
        self, changed: dict[str, State], before: State, after: State, deleted: Iterable[str]
    ) -> None:
        """Follow the ledger from one shared state to another."""
        for name in deleted:
            self.states.pop(name, None)
        self.states.update(changed)
        is_same = before.origin == after.origin and before.model == after.model
        if not is_same or before.users_after != after.users_after or before.version > after.version:
            self._counts.clear()
            self._bytes = 0

    def counts(self, name: str) -> tuple[int, PersonalCounts | None]:
        """The counts in memory, if any, and the version that they are of."""
        with self._lock:
            if name not in self._counts:
                return 0, None
            self._counts.move_to_end(name)
            return self._counts[name]

    def catch_up(self, ledger: Ledger, own: State) -> PersonalCounts:
        """The counts of the ledger's owner, whose combined state is `own`, in a transaction."""
        version, counts = self.counts(ledger.owner)
        if not own.version:
            return NO_COUNTS
        if counts and version == own.version:
            return counts
        if counts and version >= own.changes_after:
            counts = counts.plus(own.model, ledger.changes_since(version))
        else:
            counts = NO_COUNTS
            for page in ledger.pages(weighted=True):
                counts = counts.plus(own.model, page)
        with self._lock:
            self._keep(ledger.owner, own.version, counts)
        return counts

    def _keep(self, name: str, version: int, counts: PersonalCounts) -> None:
        if name in self._counts:
            self._bytes -= self._counts.pop(name)[1].nbytes
        while self._counts and self._bytes + counts.nbytes > limits.PERSONAL_CACHE_BYTES:
            self._bytes -= self._counts.popitem(last=False)[1][1].nbytes
        self._counts[name] = version, counts
        self._bytes += counts.nbytes
