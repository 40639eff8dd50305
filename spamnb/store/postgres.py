"""A ledger in PostgreSQL, in a schema of its own, which many hosts can share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from spamnb import limits
from spamnb.errors import ModelError, SpamnbError, TemporaryError
from spamnb.store.location import display_name

try:
    import psycopg
except ImportError as missing:
    raise ModelError("PostgreSQL needs psycopg: install spamnb's 'postgres' extra") from missing

_WRITERS_LOCK = int.from_bytes(b"spamnb")
# So that a host or network that vanishes is noticed in seconds. The URL can override these.
_CONNECTION = {
    "application_name": "spamnb",
    "connect_timeout": limits.READ_WAIT_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
# A host that freezes in mid-transaction must not keep the others from learning.
_SESSION = f"""SET search_path = spamnb; SET lock_timeout = '{limits.WRITE_WAIT_SECONDS}s';
    SET idle_in_transaction_session_timeout = '{limits.WRITE_WAIT_SECONDS // 2}s'"""
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"


class Postgres:
    is_remote = True

    def __init__(self, url: str) -> None:
        self.name = display_name(url)
        self._connection: psycopg.Connection[Any] | None = None
        self._has_ledger = False
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
            # A raw "@" or "/" in a password turns the rest of it into the host or database name.
            if "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
                raise psycopg.ProgrammingError
        except psycopg.Error:
            problem = "the database URL is malformed; percent-encode any @ / ? or % in a password"
            raise ModelError(problem) from None  # libpq's message quotes the URL
        self._parameters: dict[str, Any] = _CONNECTION | given

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._has_ledger = None, False

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        assert self._connection
        if values:
            cursor = self._connection.execute(sql.replace("?", "%s"), values, binary=True)
        else:
            cursor = self._connection.execute(sql, binary=sql.startswith("SELECT"), prepare=False)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        assert self._connection
        self._connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def peek(self, sql: str) -> list[Any] | None:
        try:
            return self._start(sql)
        except psycopg.Error:
            return None

    @contextmanager
    def transaction(self, schema: Sequence[str], *, write: bool) -> Iterator[bool]:
        try:
            try:
                self._start(_BEGIN_WRITE if write else _BEGIN_READ)
                if write:
                    self.execute(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
                yield self._find_ledger() or (write and self._create(schema))
                self.execute("COMMIT")
            finally:
                if self._connection:
                    with suppress(psycopg.Error):
                        self._connection.rollback()
        except psycopg.Error as error:
            self.close()
            raise self._explain(error) from None

    def _start(self, sql: str) -> list[Any]:
        """Run a first statement, on a new connection if the old one turns out to be lost."""
        if self._connection:
            try:
                return self.execute(sql)
            except psycopg.Error:
                if not self._connection.closed:
                    raise
                self.close()
        self._connection = psycopg.connect(autocommit=True, **self._parameters)
        self.execute(_SESSION)
        return self.execute(sql)

    def _find_ledger(self) -> bool:
        # A query, unlike a look-up in the catalogue's cache, sees what another host has just made.
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = 'spamnb' AND tablename = 'format'"
        self._has_ledger = self._has_ledger or bool(self.execute(sql))
        return self._has_ledger

    def _create(self, schema: Sequence[str]) -> bool:
        if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'spamnb'"):
            self.execute("CREATE SCHEMA spamnb")
        for statement in schema:
            serial = statement.replace("id INTEGER", "id BIGINT GENERATED ALWAYS AS IDENTITY")
            self.execute(serial.replace("BLOB", "BYTEA"))
        return True

    def _explain(self, error: psycopg.Error) -> SpamnbError:
        reason = str(error).strip().partition("\n")[0]
        if password := self._parameters.get("password"):
            reason = reason.replace(password, "***")
        is_passing = psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction
        if isinstance(error, (*is_passing, psycopg.errors.IdleInTransactionSessionTimeout)):
            return TemporaryError(f"{self.name} cannot be used now: {reason}")
        return ModelError(f"{self.name}: {reason}")
