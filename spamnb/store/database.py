"""What the ledger needs of a database."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Database(Protocol):
    """One connection, for one thread at a time. SQL has `?` for its values."""

    name: str  # for messages, so never with a password
    is_remote: bool

    def transaction(self, schema: Sequence[str], *, write: bool) -> AbstractContextManager[bool]:
        """Yield whether there is a ledger. Writers take turns, and make one if there is none."""

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    def note_growth(self, messages: int) -> None:
        """Say that so many were just inserted, for a database that plans queries by statistics."""

    def create(self, schema: Sequence[str]) -> bool:
        """Run a schema's statements in this database's dialect, within a write transaction."""

    def peek(self, sql: str) -> list[Any] | None:
        """Run one query without waiting for a writer. None means that there is no answer now."""

    def close(self) -> None: ...
