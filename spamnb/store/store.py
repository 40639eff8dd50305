"""A connection to a ledger that threads can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from spamnb.errors import CorruptModelError, ModelError, SpamnbError
from spamnb.forks import survive_forks
from spamnb.store.ledger import Ledger
from spamnb.store.location import is_url
from spamnb.store.packing import Damaged
from spamnb.store.records import STAMP_CHARS, Head
from spamnb.store.schema import FORMAT, SCHEMA
from spamnb.store.sqlite import SQLite

if TYPE_CHECKING:
    from spamnb.store.database import Database


class Store:
    """The ledger at a URL, in a file, or for None in memory. It connects on first use."""

    def __init__(self, db: str | None) -> None:
        self.database = _database(db)
        self.name = self.database.name
        self.is_closed = False
        survive_forks(self)

    def start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._current: tuple[Ledger, Head] | None = None

    def close(self) -> None:
        with self._lock:
            self.database.close()
            self.is_closed = True

    def take_turn(self, wait: float = -1) -> bool:
        """Keep other threads off the connection until `end_turn`. A `wait` below 0 has no limit."""
        return self._lock.acquire(timeout=wait)

    def end_turn(self) -> None:
        self._lock.release()

    def peek(self) -> tuple[str, int] | None:
        """The newest stamp and version, if they can be had without waiting. Take a turn first."""
        sql = f"SELECT substr(origin, 1, {STAMP_CHARS}), version FROM state WHERE origin <> ''"
        rows = None if self.is_closed else self.database.peek(sql)
        return rows[0] if rows else None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[tuple[Ledger, Head]]:
        """Yield the shared model's ledger, and its head. One within another is part of it."""
        with self._lock:
            if self.is_closed:
                raise SpamnbError("this SpamFilter is closed")
            if self._current:
                yield self._current
                return
            try:
                with self.database.transaction(SCHEMA, write=write) as exists:
                    ledger = Ledger(self.database, self._format() if exists else None)
                    self._current = ledger, ledger.head()
                    yield self._current
            except Damaged as error:
                raise CorruptModelError(self.name, error) from error
            finally:
                self._current = None

    def _format(self) -> int:
        found: int = self.database.execute("SELECT max(version) FROM format")[0][0]
        if found not in range(1, FORMAT + 1):
            raise ModelError(
                f"{self.name} has format {found}, from a newer release; upgrade spamnb to use it"
            )
        return found


def _database(db: str | None) -> Database:
    if db and is_url(db):
        from spamnb.store.postgres import Postgres

        return Postgres(db)
    if db and ("://" in db or "password=" in db):  # not shown, since it may hold a password
        raise ModelError("a model is a file, or a URL that starts with postgresql://")
    return SQLite(db)
