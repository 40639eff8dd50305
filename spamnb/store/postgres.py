"""A ledger in PostgreSQL, in a schema of its own, which many hosts can share."""

import logging
import os
import select
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any

from spamnb import limits
from spamnb.errors import ModelError, SpamnbError, TemporaryError
from spamnb.store.location import display_name

try:
    import psycopg
    from psycopg.waiting import Wait
except ImportError as missing:
    raise ModelError("PostgreSQL needs psycopg: install spamnb's 'postgres' extra") from missing

# Without a handler, psycopg adds lines of its own to stderr when a batch loses its connection.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


_BATCH = 1000  # rows that are sent together
_FIRST_ANALYSIS = 2000  # messages; so few are searched quickly by any plan
_WRITERS_LOCK = int.from_bytes(b"spamnb")
# So that a host or network that vanishes is noticed in seconds. The URL can override these.
_CONNECTION = {
    "application_name": "spamnb",
    "connect_timeout": limits.READ_WAIT_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
# A snapshot from before a migration would show the old format's number beside the new tables.
# Unlike a query, LOCK waits without taking the snapshot.
_AWAIT_MIGRATION = "; LOCK format IN ACCESS SHARE MODE"
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'spamnb'"


class _NoAnswer(psycopg.OperationalError):
    pass


class _Connection(psycopg.Connection[Any]):
    """A connection that closes itself, and raises _NoAnswer, when its server falls silent.

    A frozen server enforces no time limits, and its kernel still answers keepalives. psycopg has
    no limit of its own on a statement, but every exchange goes through `wait`.
    """

    parameters: dict[str, Any]
    client_pid: int
    server_pid: int
    # How long a silence may last, past READ_WAIT_SECONDS, if the server is seen to be at work.
    patience: float = 0

    @classmethod
    def open(cls, parameters: dict[str, Any]) -> _Connection:
        self = cls.connect(autocommit=True, **parameters)
        self.parameters, self.client_pid = parameters, os.getpid()
        return self

    @property
    def is_inherited(self) -> bool:
        return self.client_pid != os.getpid()

    def close(self) -> None:
        # That would end the parent's session. Collecting the garbage does not: psycopg checks.
        if not self.is_inherited:
            super().close()

    def wait[Result](self, gen: Generator[Any, Any, Result], *args: Any, **options: Any) -> Result:
        if self.is_inherited:
            raise psycopg.InterfaceError("this transaction belongs to the parent of a fork")
        try:
            return super().wait(self._until_silent(gen), *args, **options)
        except _NoAnswer, KeyboardInterrupt, SystemExit:  # the exchange is left half done
            self.close()
            raise

    def _until_silent[Result](
        self, exchange: Generator[Any, Any, Result]
    ) -> Generator[Any, Any, Result]:
        """Hand psycopg each step of an exchange only once the socket is ready for it."""
        try:
            wanted = next(exchange)
            while True:
                self._await_socket(wanted)
                wanted = exchange.send((yield wanted))
        except StopIteration as end:
            result: Result = end.value
            return result

    def _await_socket(self, wanted: Wait) -> None:
        socket = select.poll()
        events = (select.POLLIN if wanted & Wait.R else 0) | (
            select.POLLOUT if wanted & Wait.W else 0
        )
        socket.register(self.fileno(), events)
        deadline = time.monotonic() + self.patience
        while not socket.poll(limits.READ_WAIT_SECONDS * 1000):
            is_at_work = time.monotonic() < deadline and self._is_at_work()
            if not is_at_work and not socket.poll(0):  # it may have finished while we asked
                raise _NoAnswer("it does not answer")

    def _is_at_work(self) -> bool:
        """Ask the same host, on a second connection, whether it is running our statement."""
        info = self.info
        host = {"host": info.host, "hostaddr": info.hostaddr, "port": info.port}
        sql = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND state NOT LIKE 'idle%%'"
        try:
            with self.open(self.parameters | host) as second:
                return bool(second.execute(sql, [self.server_pid]).fetchall())
        except psycopg.errors.ConnectionTimeout, _NoAnswer:
            return False
        except psycopg.Error:
            return True  # a refusal, such as "too many clients", is a sign of life


class Postgres:
    is_remote = True

    def __init__(self, url: str) -> None:
        self.name = display_name(url)
        self._connection: _Connection | None = None
        self._has_ledger = False
        self._inserted, self._next_analysis = 0, _FIRST_ANALYSIS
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
        connection = self._connected()
        if values:
            cursor = connection.execute(sql.replace("?", "%s"), values, binary=True)
        else:
            cursor = connection.execute(sql, binary=sql.startswith("SELECT"), prepare=False)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        # Making the rows may take queries, which would wait for ever for psycopg's lock.
        for made in batched(rows, _BATCH, strict=False):
            self._connected().cursor().executemany(sql.replace("?", "%s"), made)

    def note_growth(self, messages: int) -> None:
        """With stale statistics, the planner reads all of an owner's messages to find a few.

        Autovacuum renews them too late for a bulk import, and never within its transaction.
        """
        self._inserted += messages
        if self._inserted >= self._next_analysis:
            self._next_analysis = 2 * self._inserted
            self.execute("ANALYZE (SKIP_LOCKED) messages")

    def peek(self, sql: str) -> list[Any] | None:
        try:
            return self._start(sql)
        except psycopg.Error:
            return None

    @contextmanager
    def transaction(self, schema: Sequence[str], *, write: bool) -> Iterator[bool]:
        try:
            exists = not write and self._find_ledger(self._start)
            self._start(_BEGIN_WRITE if write else _BEGIN_READ + _AWAIT_MIGRATION * exists)
            connection = self._connected()
            try:
                if write:
                    self._take_turn(connection)
                    exists = self._find_ledger(self.execute) or self.create(schema)
                yield exists
                self._commit(connection, write=write)
            finally:
                connection.patience = 0
                try:
                    connection.rollback()
                except psycopg.Error:
                    connection.close()  # which also rolls back
        except psycopg.Error as error:
            self.close()
            raise self._explain(error) from None

    def _take_turn(self, connection: _Connection) -> None:
        # The server's own limit comes first, since its error names the cause.
        connection.patience = limits.WRITE_WAIT_SECONDS + limits.READ_WAIT_SECONDS
        connection.execute(
            f"""SET LOCAL lock_timeout = '{limits.WRITE_WAIT_SECONDS}s';
            SELECT pg_advisory_xact_lock({_WRITERS_LOCK})""",
            prepare=False,
        )
        connection.patience = limits.STATEMENT_SECONDS

    def _commit(self, connection: _Connection, *, write: bool) -> None:
        connection.patience = limits.WRITE_WAIT_SECONDS if write else 0
        try:
            connection.commit()
        except psycopg.OperationalError as error:
            if not (write and connection.closed):
                raise
            # The request may have arrived, or may yet be read when the server thaws.
            problem = f"{self._explain(error)}; the last change may or may not have been saved"
            raise TemporaryError(problem) from None

    def _connected(self) -> _Connection:
        if not self._connection:
            raise psycopg.InterfaceError("the connection was closed in mid-transaction")
        return self._connection

    def _start(self, sql: str) -> list[Any]:
        """Run a first statement, on a new connection if the old one is lost or the parent's."""
        if self._connection and not self._connection.is_inherited:
            try:
                return self.execute(sql)
            except psycopg.Error as error:
                if isinstance(error, _NoAnswer) or not self._connection.closed:
                    raise
        self.close()
        self._connect()
        return self.execute(sql)

    def _connect(self) -> None:
        # A reader's wait for a lock must end on the server before we give up on it, or each try
        # would leave a session waiting. A host that freezes in mid-transaction must not keep the
        # others from learning.
        settings = f"""SELECT pg_backend_pid(); SET search_path = spamnb;
            SET lock_timeout = '{limits.READ_WAIT_SECONDS * 0.8:f}s';
            SET idle_in_transaction_session_timeout = '{limits.WRITE_WAIT_SECONDS // 2}s'"""
        connection = _Connection.open(self._parameters)
        connection.server_pid = connection.execute(settings, prepare=False).fetchall()[0][0]
        self._connection = connection

    def _find_ledger(self, run: Callable[[str], list[Any]]) -> bool:
        # A query, unlike a look-up in the catalogue's cache, sees what another host has just made.
        self._has_ledger = self._has_ledger or ("format",) in run(_TABLES)
        return self._has_ledger

    def create(self, schema: Sequence[str]) -> bool:
        if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'spamnb'"):
            self.execute("CREATE SCHEMA spamnb")
        before = self.execute(_TABLES)
        for statement in schema:
            serial = statement.replace("id INTEGER", "id BIGINT GENERATED BY DEFAULT AS IDENTITY")
            self.execute(serial.replace("BLOB", "BYTEA"))
        if ("messages",) in before:
            for (table,) in set(self.execute(_TABLES)) - set(before):
                self._share_like_messages(table)
        return True

    def _share_like_messages(self, table: str) -> None:
        """Whoever could use the model before a migration can use its new tables too."""
        messages = "WHERE oid = 'messages'::regclass"
        [(owner,)] = self.execute(f"SELECT relowner::regrole::text FROM pg_class {messages}")
        self.execute(f"ALTER TABLE {table} OWNER TO {owner}")
        grants = f"""SELECT privilege_type, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')
            FROM pg_class, aclexplode(relacl) {messages}"""
        for privilege, role in self.execute(grants):  # `regrole` quotes the name
            self.execute(f"GRANT {privilege} ON {table} TO {role}")

    def _explain(self, error: psycopg.Error) -> SpamnbError:
        reason = str(error).strip().partition("\n")[0]
        if password := self._parameters.get("password"):
            reason = reason.replace(password, "***")
        is_passing = psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction
        if isinstance(error, (*is_passing, psycopg.errors.IdleInTransactionSessionTimeout)):
            return TemporaryError(f"{self.name} cannot be used now: {reason}")
        return ModelError(f"{self.name}: {reason}")
