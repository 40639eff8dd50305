"""The SQLite file that holds a ledger: opening, locking and its errors.

It uses the rollback journal, not WAL, so that the model is one file which works on NFS and for
accounts that can only read it.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from spamnb import limits
from spamnb.errors import CorruptModelError, ModelError, SpamnbError, TemporaryError
from spamnb.store.files import make_file

_APPLICATION_ID = int.from_bytes(b"spnb")
_IN_MEMORY = "the in-memory model"


class SQLite:
    """One connection, made on first use. Reading never creates the file."""

    is_remote = False

    def __init__(self, path: str | None) -> None:
        self.path = None if path is None else os.path.abspath(path)
        self.name = _IN_MEMORY if path is None else path
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[int, int] | None = None  # by which process, and which file

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._opened = None

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        assert self._connection
        return self._connection.execute(sql, values).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        assert self._connection
        self._connection.executemany(sql, rows)

    def peek(self, sql: str) -> list[Any] | None:
        """Run one query without waiting for a writer. None means that there is no answer now."""
        try:
            return self.execute(sql) if self._connect(create=False) else None
        except (sqlite3.Error, OSError):
            return None

    @contextmanager
    def transaction(self, schema: Sequence[str], *, write: bool) -> Iterator[bool]:
        """Yield whether there is a ledger. A writer makes one from `schema` if there is none."""
        try:
            if not self._connect(create=write):
                yield False
                return
            wait = limits.WRITE_WAIT_SECONDS if write else limits.READ_WAIT_SECONDS
            self.execute(f"PRAGMA busy_timeout = {wait * 1000}")
            try:
                if write:
                    # EXTRA makes a commit survive a power cut. A page that spilled from the
                    # cache would lock readers out until the commit.
                    self.execute("PRAGMA synchronous = EXTRA")
                    self.execute("PRAGMA cache_spill = OFF")
                    if not self.execute("PRAGMA page_count")[0][0]:
                        self.execute("PRAGMA auto_vacuum = FULL")  # so that the file can shrink
                self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield self._has_ledger() or (write and self._create(schema))
                self.execute("COMMIT")
            finally:
                assert self._connection
                self._connection.rollback()
                self.execute("PRAGMA busy_timeout = 0")
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def _connect(self, *, create: bool) -> bool:
        """Connect, or connect again if the file was replaced or the process has forked."""
        opening = 0, 0
        if self.path:
            try:
                opening = os.getpid(), os.stat(self.path).st_ino
            except FileNotFoundError:
                self.close()
                if not create:
                    return False
                make_file(self.path)
                return self._connect(create=False)
        if opening != self._opened:
            self.close()
            self._connection = sqlite3.connect(
                self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
            )
            self._connection.execute("PRAGMA page_size = 16384")
            self._opened = opening
        return True

    def _has_ledger(self) -> bool:
        is_ours = self.execute("PRAGMA application_id")[0][0] == _APPLICATION_ID
        # SQLite would fill up a last page that is cut short with zeros.
        if self.path and os.stat(self.path).st_size % self.execute("PRAGMA page_size")[0][0]:
            raise CorruptModelError(self.name, "the file is cut short")
        if is_ours:
            return True
        if self.execute("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise ModelError(f"{self.name} is another program's database; choose another --db")
        return False

    def _create(self, schema: Sequence[str]) -> bool:
        for statement in (f"PRAGMA application_id = {_APPLICATION_ID}", *schema):
            self.execute(statement)
        return True

    def _explain(self, error: sqlite3.Error | OSError) -> SpamnbError:
        if isinstance(error, OSError):
            return ModelError(f"cannot open {self.name}: {error.strerror}")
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
