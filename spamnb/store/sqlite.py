"""The SQLite file that holds a ledger: opening, locking and its errors.

It uses the rollback journal, not WAL, so that the model is one file which works on NFS and for
accounts that can only read it.
"""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from spamnb import limits
from spamnb.errors import CorruptModelError, ModelError, SpamnbError, TemporaryError
from spamnb.store.files import make_file
from spamnb.store.fork_guard import fork_guard

_APPLICATION_ID = int.from_bytes(b"spnb")
_IN_MEMORY = "the in-memory model"
# How long a reader holds back for a fork: enough for a waiting thread to be scheduled.
_GIVE_WAY_SECONDS = 0.02
_FINE_TICK_NS, _COARSE_TICK_NS = 30_000_000, 2_000_000_000
# NFS may show an old stamp until a lock is taken.
_PEEK_HOLDS_NS = 100_000_000


class SQLite:
    """One connection, made on first use. Reading never creates the file."""

    is_remote = False

    def __init__(self, path: str | None) -> None:
        self.path = None if path is None else os.path.abspath(path)
        self.name = _IN_MEMORY if path is None else path
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[int, tuple[int, int]] | None = None  # by which process, and which file
        self._undone: tuple[int, int] | None = None  # which journal, while reading a recovered copy
        self._changed_at = 0  # the file's time when the connection last read it
        self._peeked: tuple[str, tuple[int, int]] | None = None
        self._peeked_at = 0
        self._answer: list[Any] | None = None

    def close(self) -> None:
        with fork_guard.held_off(self):
            if self._connection:
                self._connection.close()
            self._connection = self._opened = self._undone = None

    def abandon(self) -> tuple[int, int] | None:
        """Forget the connection so that nothing ever closes it. Return which file it has open."""
        import ctypes

        # Python closes even what a global refers to, when it exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))
        file = self._opened[1] if self._opened else None
        self._connection = self._opened = self._undone = None
        return file

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._connected().execute(sql, values).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connected().executemany(sql, rows)

    def note_growth(self, messages: int) -> None:
        """SQLite chooses the right indexes without statistics."""

    def peek(self, sql: str) -> list[Any] | None:
        """Run one query without waiting for a writer. None means that there is no answer now."""
        try:
            now, stamp = time.time_ns(), self._stamp()
            if (sql, stamp) == self._peeked and 0 <= now - self._peeked_at < _PEEK_HOLDS_NS:
                return self._answer
            with fork_guard.held_off(self):
                answer = self.execute(sql) if self._connect(create=False) else None
        except sqlite3.Error, OSError:
            return None
        # Asking costs a third of a verdict, so the answer is kept while the file stays the same.
        # Another write within one tick of the file system's clock would leave the same stamp.
        changed = stamp[0]
        if now - changed > (_FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS):
            self._peeked, self._peeked_at, self._answer = (sql, stamp), now, answer
        return answer

    def _stamp(self) -> tuple[int, int]:
        """When it was last changed, and what else tells one state of it from another."""
        if not self.path:
            return 0, self._connection.total_changes if self._connection else -1
        status = os.stat(self.path)
        return status.st_ctime_ns, status.st_ino

    @contextmanager
    def transaction(self, schema: Sequence[str], *, write: bool) -> Iterator[bool]:
        """Yield whether there is a ledger. A writer makes one from `schema` if there is none."""
        give_way = limits.READ_WAIT_SECONDS if write else _GIVE_WAY_SECONDS
        try:
            with fork_guard.held_off(self, give_way):
                yield from self._transact(schema, write=write)
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def _transact(self, schema: Sequence[str], *, write: bool) -> Iterator[bool]:
        if write and self._undone:
            self.close()
        if not self._connect(create=write):
            yield False
            return
        wait = limits.WRITE_WAIT_SECONDS if write else limits.READ_WAIT_SECONDS
        self.execute(f"PRAGMA busy_timeout = {wait * 1000}")
        try:
            if not write:
                self._begin_reading()
            else:
                # EXTRA makes a commit survive a power cut. A page that spilled from the
                # cache would lock readers out until the commit.
                self.execute("PRAGMA synchronous = EXTRA")
                self.execute("PRAGMA cache_spill = OFF")
                if not self.execute("PRAGMA page_count")[0][0]:
                    self.execute("PRAGMA auto_vacuum = FULL")  # so that the file can shrink
                self.execute("BEGIN IMMEDIATE")
            yield self._has_ledger() or (write and self.create(schema))
            self.execute("COMMIT")
        finally:
            if self._connection:  # unless a fork has abandoned it
                self._connection.rollback()
                self.execute("PRAGMA busy_timeout = 0")

    def _begin_reading(self) -> None:
        try:
            self.execute("BEGIN")
            self.execute("PRAGMA schema_version")  # the first read finds what a killed writer left
        except sqlite3.Error as error:
            if not self._is_interrupted(error):
                raise
            self._connected().rollback()
            self._switch_to_recovered_copy()
            self.execute("BEGIN")

    def _switch_to_recovered_copy(self) -> None:
        from spamnb.store.recovery import recovered_copy

        assert self.path
        journal = self._journal_stamp()
        try:
            copy = recovered_copy(self.path, self._journal()) if journal else None
        except (sqlite3.Error, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise self._interruption(f" or copy it with its journal ({reason})") from error
        if copy:
            self._connected().close()
            self._connection, self._undone = copy, journal

    def _journal(self) -> str:
        assert self.path
        return f"{os.path.realpath(self.path)}-journal"

    def _journal_stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._journal())
        except OSError:
            return None
        return status.st_ctime_ns, status.st_ino

    def _is_interrupted(self, error: sqlite3.Error) -> bool:
        """Whether a commit must be undone, and the file, its journal or its folder forbids it."""
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_READONLY_ROLLBACK:
            return True
        is_open = self._connection is not None
        is_denied = code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR_DELETE)
        return bool(self.path and is_open and is_denied and self._journal_stamp())

    def _interruption(self, nor: str = "") -> ModelError:
        return ModelError(
            f"{self.name}: a learner was stopped in mid-commit, and this account cannot undo that"
            f"{nor}; run 'spamnb stats' as the model's owner, and do not delete the journal"
        )

    def _connected(self) -> sqlite3.Connection:
        if not self._connection:
            raise sqlite3.OperationalError("the connection was lost in mid-transaction")
        return self._connection

    def _connect(self, *, create: bool) -> bool:
        """Connect, or connect again if the file was replaced or the process has forked."""
        opening = 0, (-1, id(self))  # a child keeps its copy of a model in memory
        changed_at = 0
        if self.path:
            try:
                status = os.stat(self.path)
                opening = os.getpid(), (status.st_dev, status.st_ino)
                changed_at = status.st_ctime_ns
            except FileNotFoundError:
                self.close()
                if not create:
                    return False
                make_file(self.path)
                return self._connect(create=False)
        if opening[1] in fork_guard.stranded:
            raise sqlite3.OperationalError("this process was forked in mid-transaction; restart it")
        if opening != self._opened or (self._undone and self._undone != self._journal_stamp()):
            self.close()
            self._connection = sqlite3.connect(
                self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
            )
            self._connection.execute("PRAGMA page_size = 16384")
            self._opened = opening
        elif changed_at != self._changed_at:
            # SQLite trusts its cache while the file's count of commits is the same, which it may
            # be after a backup was copied over the file.
            self.execute("PRAGMA shrink_memory")
        self._changed_at = changed_at
        return True

    def _has_ledger(self) -> bool:
        is_ours = self.execute("PRAGMA application_id")[0][0] == _APPLICATION_ID
        # SQLite would fill up a last page that is cut short with zeros.
        size = os.stat(self.path).st_size if self.path and not self._undone else 0
        if size % self.execute("PRAGMA page_size")[0][0]:
            raise CorruptModelError(self.name, "the file is cut short")
        if is_ours:
            return True
        if self.execute("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise ModelError(f"{self.name} is another program's database; choose another --db")
        return False

    def create(self, schema: Sequence[str]) -> bool:
        for statement in (f"PRAGMA application_id = {_APPLICATION_ID}", *schema):
            self.execute(statement)
        return True

    def _explain(self, error: sqlite3.Error | OSError) -> SpamnbError:
        if isinstance(error, OSError):
            return ModelError(f"cannot open {self.name}: {error.strerror}")
        if self._is_interrupted(error):
            return self._interruption()
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return TemporaryError(f"{self.name} is locked by another process; try again later")
        if code == sqlite3.SQLITE_FULL:
            return TemporaryError(f"the disk that holds {self.name} is full; free some space")
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return CorruptModelError(self.name, error)
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return ModelError(f"{self.name}: {error}; check its and its folder's permissions")
        return ModelError(f"{self.name}: {error}")

    def set_aside(self) -> None:
        """Rename a corrupt model, and leave an empty one with its owner and mode."""
        assert self.path
        path = os.path.realpath(self.path)
        try:
            before = os.stat(path)
            os.rename(path, f"{path}.corrupt-{os.urandom(4).hex()}")
            make_file(path)
            os.chmod(path, before.st_mode & 0o777)
            with suppress(PermissionError):
                os.chown(path, before.st_uid, before.st_gid, follow_symlinks=False)
        except OSError as error:
            raise self._explain(error) from error
