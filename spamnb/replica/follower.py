"""Keep the model's parts in memory up to date. The package's docstring has the invariants."""

import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from spamnb import limits
from spamnb.counts.hashed import SortedCounts, TableCounts
from spamnb.counts.kinds import KINDS, Kind
from spamnb.errors import ModelError, SpamnbError
from spamnb.features.groups import FEATURES_VERSION
from spamnb.forks import survive_forks
from spamnb.learning.copies import sketches
from spamnb.replica.senders import NOBODY, Senders
from spamnb.replica.stored import count, count_ledger
from spamnb.replica.view import ModelPart, View
from spamnb.rows import Array
from spamnb.store.ledger import Ledger
from spamnb.store.packing import Damaged
from spamnb.store.records import SHARED, Head, Owner, State
from spamnb.store.senders import SenderTable
from spamnb.store.store import Store

_REMOTE_POLL_SECONDS = 0.2
# With this many messages of each class, loading a refitted table would hold up a verdict.
_SLOW_TO_LOAD = 300


class Replica:
    """Threads can share it. Once it is loaded, its verdicts outlive the ledger's troubles."""

    def __init__(self, store: Store, *, reloads_aside: bool = False) -> None:
        self.store, self._reloads_aside = store, reloads_aside
        self._reloader: threading.Thread | None = None
        self.head = Head()
        self.snapshot_is_damaged = False
        self._shared: ModelPart | None = None
        self._users: dict[str, Owner] = {}  # all of them
        # The parts that were used lately, with their sizes.
        self._personal: OrderedDict[str, tuple[ModelPart, int]] = OrderedDict()
        self._bytes = 0
        self._is_reachable = True
        self._has_read_in_part = False
        self._poller: threading.Thread | None = None
        survive_forks(self)

    def start_afresh(self) -> None:
        # Held to score by a part or to change one, and never while waiting for the database.
        self.lock = threading.RLock()

    @property
    def is_loaded(self) -> bool:
        return self._shared is not None

    def close(self) -> None:
        self.store.close()
        self._shared, self._personal = None, OrderedDict()

    # For verdicts

    def view(self, user: str, columns: Array | None, keys: Callable[[], list[int]]) -> View:
        """The newest model that can be had without waiting for a learner. Use it under `lock`.

        Given one message's `columns`, the first call reads only their counts and the senders with
        its `keys`: a process that filters one message then takes no longer as the model grows.
        """
        if columns is not None and not (self.is_loaded or self._has_read_in_part):
            self._has_read_in_part = True
            return self._partial_view(user, columns, keys)
        self.refresh()
        return self.known_view(user)

    def refresh(self) -> None:
        """Look for changes, unless a thread does so. None does at first, or after a fork."""
        is_polled = self._poller and self._poller.is_alive()
        if self.is_loaded and not is_polled:
            self._poll()
        with self.lock:
            is_usable = self._shared and self._shared.version >= 0
        if not is_usable:
            self.follow()
        if self.store.database.is_remote and not is_polled:
            self._poller = threading.Thread(target=_poll, args=(weakref.ref(self),), daemon=True)
            self._poller.start()

    def known_view(self, user: str) -> View:
        """Like `view`, after `refresh`. It goes to the ledger only for the user's own counts."""
        view = self._view(user)
        if view.is_whole or not self._is_reachable:
            return view
        if self.store.take_turn(limits.READ_WAIT_SECONDS):
            try:
                with suppress(SpamnbError):
                    return self.follow(user)
            finally:
                self.store.end_turn()
        self._is_reachable = False  # waiting again would hold up all mail
        return self._view(user)

    def user_names(self) -> list[str]:
        with self.lock:
            return list(self._users)

    def has_at_hand(self, user: str) -> bool:
        """Whether `known_view` would answer from memory."""
        return not self._is_reachable or self._view(user).is_whole

    def _view(self, user: str) -> View:
        with self.lock:
            if not self._shared:
                raise SpamnbError("this SpamFilter is closed")
            owner, (own, _) = self._users.get(user), self._personal.get(user, (None, 0))
            if own and own.version >= 0:
                self._personal.move_to_end(user)
            else:
                own = None
            is_whole = not owner or bool(own and own.version == owner.version)
            return View(self.head.settings, self._shared, own, is_whole)

    def _poll(self) -> None:
        if not self.store.take_turn(wait=0):
            return  # whoever has it is following already
        try:
            latest = self.store.peek()
            if latest or self.store.database.is_remote:  # a file is busy during every commit
                self._is_reachable = bool(latest)
            known = self.head.state
            if latest and latest != (known.stamp_of(known.version), known.version):
                self._try_to_follow(may_leave_it=self._reloads_aside)
        finally:
            self.store.end_turn()

    def _try_to_follow(self, may_leave_it: bool = False) -> None:
        """What is in memory is a better answer than an error, or than a wait for a long reload."""
        if may_leave_it and self._reloader and self._reloader.is_alive():
            return
        with suppress(SpamnbError), self.store.transaction() as (_, head):
            known = self.head.shared
            is_refit = head.shared.change_at_refit > known.change_at_refit
            if may_leave_it and is_refit and min(known.ham, known.spam) >= _SLOW_TO_LOAD:
                self._reloader = threading.Thread(target=self._try_to_follow, daemon=True)
                self._reloader.start()
            else:
                self.follow()

    def _partial_view(self, user: str, columns: Array, keys: Callable[[], list[int]]) -> View:
        with self.store.transaction() as (ledger, head):
            shared, own = self._load_shared(ledger, head, columns), None
            if user and (owner := ledger.of(user).owner()).version:
                own = _load_user(ledger.of(user), head, owner, columns)
            for name, part in ((SHARED, shared), (user, own)):
                if part and (version := part.owner.senders_version):
                    # Mail without one clear sender has no keys, but a rule may still apply.
                    table, wanted = SenderTable(ledger.of(name)), keys()
                    found = table.find(wanted) if wanted else table.rules()
                    part.senders = NOBODY.plus([each[:2] for each in found], version)
            return View(head.settings, shared, own)

    # Following

    def follow(self, user: str = SHARED) -> View:
        """Bring the shared part and the user's up to date, or raise."""
        with self.store.transaction() as (ledger, head):
            self._follow_shared(ledger, head)
            if owner := self._users.get(user):
                own, _ = self._personal.get(user, (None, 0))
                if not (own and self._advance(own, ledger.of(user), head, owner)):
                    senders = _senders(own.senders if own else NOBODY, ledger.of(user), owner)
                    own = _load_user(ledger.of(user), head, owner)
                    own.senders = senders
                self._keep(user, own)
            self._is_reachable = True
            return self._view(user)

    def _follow_shared(self, ledger: Ledger, head: Head) -> None:
        known, shared = self.head, self._shared
        if shared and shared.version >= 0 and head == known:
            return
        is_same_ledger = (
            head.state.continues(known.state) and known.settings.kind == head.settings.kind
        )
        if not (shared and is_same_ledger and self._advance(shared, ledger, head, head.shared)):
            kept = shared.senders if shared and is_same_ledger else NOBODY
            shared = self._load_shared(ledger, head)
            shared.senders = _senders(kept, ledger, head.shared)
        has_all_users = is_same_ledger and head.state.users_after <= known.state.version
        users = ledger.users(known.state.version if has_all_users else 0)
        with self.lock:
            if not has_all_users:
                self._users, self._personal, self._bytes = {}, OrderedDict(), 0
            self._users.update(users)
            self._shared, self.head = shared, head

    def _advance(self, part: ModelPart, ledger: Ledger, head: Head, owner: Owner) -> bool:
        """Apply the log to a part. False means that the log does not go back so far."""
        if not owner.changes_after <= part.version <= owner.version:
            return False
        if part.version < owner.version:
            changes = ledger.changes_since(part.version)
            corrections = ledger.corrections(part.version)
            senders = _senders(part.senders, ledger, owner)
            with self.lock:
                part.version = -1
                count(_kind(ledger, head), part.counts, changes)
                part.corrections.apply(corrections)
                part.senders = senders
                part.owner, part.version = owner, owner.version
        return True

    def _load_shared(self, ledger: Ledger, head: Head, columns: Array | None = None) -> ModelPart:
        kind, table = _kind(ledger, head), None
        if ledger.format != 1:  # whose snapshot gave features other values
            try:
                table = _saved_table(kind, ledger, head.state, columns)
            except Damaged, ValueError:  # the latter from sums of the wrong length
                self.snapshot_is_damaged = True
        if not table:
            count_ledger(kind, table := TableCounts(kind.empty_sums), ledger)
        return _completed(ModelPart(table), ledger, head.shared, columns)

    def _keep(self, user: str, own: ModelPart) -> None:
        assert isinstance(own.counts, SortedCounts)
        size = own.counts.nbytes + own.corrections.nbytes + own.senders.nbytes
        with self.lock:
            self._bytes += size - self._personal.pop(user, (None, 0))[1]
            while self._personal and self._bytes > limits.PERSONAL_CACHE_BYTES:
                self._bytes -= self._personal.popitem(last=False)[1][1]
            self._personal[user] = own, size


def _kind(ledger: Ledger, head: Head) -> Kind:
    if (kind := head.settings.kind) not in KINDS:
        raise ModelError(f"{ledger.database.name} needs the {kind!r} model; upgrade spamnb")
    return KINDS[kind]


def _senders(known: Senders, ledger: Ledger, owner: Owner) -> Senders:
    if not owner.senders_after <= known.version <= owner.senders_version:
        known = NOBODY
    if known.version == owner.senders_version:
        return known
    return known.plus(SenderTable(ledger).facts_since(known.version), owner.senders_version)


def _saved_table(kind: Kind, ledger: Ledger, state: State, columns: Array | None) -> TableCounts:
    saved = np.frombuffer(state.snapshot_sums, "<f8")
    sums = saved.reshape(2, 2) if state.snapshot_version else kind.empty_sums
    table = TableCounts(sums, is_large=columns is None and bool(state.version))
    if state.snapshot_version:
        table.restore(ledger.read_snapshot(columns))
    count(kind, table, ledger.changes_since(state.snapshot_version))
    return table


def _load_user(ledger: Ledger, head: Head, owner: Owner, columns: Array | None = None) -> ModelPart:
    # A table is quicker to fill, where only one message is to be judged by it.
    part = ModelPart(SortedCounts() if columns is None else TableCounts(is_large=False))
    count_ledger(_kind(ledger, head), part.counts, ledger)
    return _completed(part, ledger, owner, columns)


def _completed(part: ModelPart, ledger: Ledger, owner: Owner, columns: Array | None) -> ModelPart:
    if columns is None:
        part.corrections.apply(ledger.corrections())
    else:
        sketch = sketches(np.array([0, len(columns)]), columns).tobytes()
        part.corrections.apply(ledger.corrections_for(sketch, FEATURES_VERSION))
    part.owner, part.version = owner, owner.version
    return part


def _poll(reference: weakref.ref[Replica]) -> None:
    """Follow a remote ledger in the background, so that a verdict never waits for the network."""
    while (replica := reference()) and not replica.store.is_closed:
        replica._poll()
        del replica
        time.sleep(_REMOTE_POLL_SECONDS)
