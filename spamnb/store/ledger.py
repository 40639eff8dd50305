"""The ledger: a row for each learned message, and what lets readers follow it cheaply.

The count table is the sum over `messages`. `snapshot` holds that sum as of some version, and
`changes` holds what was added or taken out since.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from spamnb.errors import ModelError
from spamnb.rows import Array
from spamnb.store import packing
from spamnb.store.sqlite import SQLite

FORMAT = 1
HAM, SPAM = 0, 1
LABELS = ("ham", "spam")

# How many changes a cold reader may have to apply on top of the snapshot.
MAX_CHANGES = 96
# Messages of weight 0 are in no count, so only the newest of each class keep their features, for
# rehearsal and thresholds.
KEPT_PER_CLASS = 3000


class Entry(NamedTuple):
    digest: bytes
    label: int
    weight: int
    learned: int  # seconds since 1970
    features: bytes  # empty once they have been dropped


class Change(NamedTuple):
    label: int
    weight: int
    features: bytes


class State(NamedTuple):
    """Everything about a model that is not per message."""

    origin: str = ""  # tells this ledger from one that has taken its place
    version: int = 0  # counts the transactions that changed something
    changes_after: int = 0  # `changes` is complete for readers at this version or later
    snapshot_version: int = 0
    snapshot_sums: bytes = b""  # the table's totals and documents
    ham: int = 0
    spam: int = 0
    model: str = "multinomial"
    false_positive_rate: float = 0.001
    ham_below: float = float("-inf")
    spam_above: float = float("inf")
    learned_since_tuning: int = 0
    recent_ham: bytes = b""  # how the last few ham scored just before they were learned


_SQL_TYPES = {str: "TEXT", int: "BIGINT", float: "DOUBLE PRECISION", bytes: "BLOB"}
_STATE_COLUMNS = (f"{name} {_SQL_TYPES[kind]}" for name, kind in State.__annotations__.items())
_SCHEMA = (
    "CREATE TABLE format (version INTEGER NOT NULL)",
    f"INSERT INTO format VALUES ({FORMAT})",
    f"CREATE TABLE state ({', '.join(_STATE_COLUMNS)})",
    """CREATE TABLE messages (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE,
        label INTEGER NOT NULL, weight BIGINT NOT NULL, learned BIGINT NOT NULL, features BLOB)""",
    "CREATE INDEX by_digest ON messages (label, digest) WHERE features IS NOT NULL",
    "CREATE INDEX by_age ON messages (label, id) WHERE features IS NOT NULL",
    """CREATE TABLE changes (version BIGINT NOT NULL, label INTEGER NOT NULL,
        weight BIGINT NOT NULL, features BLOB NOT NULL)""",
    "CREATE INDEX by_version ON changes (version)",
    """CREATE TABLE snapshot (block INTEGER PRIMARY KEY, checksum BIGINT NOT NULL,
        cells BLOB NOT NULL)""",
)
_ENTRIES = "SELECT digest, label, weight, learned, features FROM messages"


class Ledger:
    """All but `peek` and `close` must be called inside `transaction`."""

    def __init__(self, path: str | None) -> None:
        self._database = SQLite(path)
        self.name = self._database.name

    def close(self) -> None:
        self._database.close()

    def peek(self) -> tuple[str, int] | None:
        """The origin and version, if they can be had without waiting."""
        rows = self._database.peek("SELECT origin, version FROM state")
        return rows[0] if rows else None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[State]:
        try:
            with self._database.transaction(_SCHEMA, write=write) as exists:
                yield self._state() if exists else State()
        except packing.Damaged as error:
            raise ModelError(f"{self.name} is corrupt: {error}") from error

    def _state(self) -> State:
        found = self._database.execute("SELECT max(version) FROM format")[0][0]
        if found != FORMAT:
            raise ModelError(
                f"{self.name} has format {found}, from a newer release; upgrade spamnb to use it"
            )
        rows = self._database.execute(f"SELECT {', '.join(State._fields)} FROM state")
        return State(*rows[0]) if rows else State()

    def save_state(self, state: State) -> None:
        self._database.execute("DELETE FROM state")
        self._database.execute(f"INSERT INTO state VALUES ({_marks(state)})", state)

    def _entries(self, clause: str, values: Sequence[object]) -> list[Entry]:
        rows = self._database.execute(f"{_ENTRIES} {clause}", values)
        return [Entry._make((*row[:4], row[4] or b"")) for row in rows]

    def find(self, digests: Sequence[bytes]) -> dict[bytes, Entry]:
        found = self._entries(f"WHERE digest IN ({_marks(digests)})", digests)
        return {entry.digest: entry for entry in found}

    def sample(self, label: int, seed: bytes, count: int) -> list[Entry]:
        """Messages chosen by chance: digests are random, so any run of them is a fair sample."""
        clause = "WHERE label = ? AND features IS NOT NULL AND digest {} ? ORDER BY digest LIMIT ?"
        found = self._entries(clause.format(">="), (label, seed, count))
        if len(found) < count:
            found += self._entries(clause.format("<"), (label, seed, count - len(found)))
        return found

    def newest(self, label: int, count: int) -> list[Entry]:
        clause = "WHERE label = ? AND features IS NOT NULL ORDER BY id DESC LIMIT ?"
        return self._entries(clause, (label, count))

    def pages(self, *, weighted: bool = False) -> Iterator[list[Entry]]:
        """Every message, oldest first, a few hundred at a time."""
        last = self._database.execute("SELECT max(id) FROM messages")[0][0] or 0
        clause = f"WHERE id > ? AND id <= ? {'AND weight > 0' * weighted} ORDER BY id"
        for start in range(0, last, 500):
            if page := self._entries(clause, (start, start + 500)):
                yield page

    def insert(self, entries: Iterable[Entry]) -> None:
        self._database.execute_many(
            "INSERT INTO messages (digest, label, weight, learned, features) VALUES (?,?,?,?,?)",
            ((*entry[:4], entry.features or None) for entry in entries),
        )

    def add_weight(self, digest: bytes, weight: int) -> None:
        sql = "UPDATE messages SET weight = weight + ? WHERE digest = ?"
        self._database.execute(sql, (weight, digest))

    def delete(self, digest: bytes) -> None:
        self._database.execute("DELETE FROM messages WHERE digest = ?", (digest,))

    def changes_since(self, version: int) -> list[Change]:
        sql = "SELECT label, weight, features FROM changes WHERE version > ?"
        return [Change(*row) for row in self._database.execute(sql, (version,))]

    def count_changes_since(self, version: int) -> int:
        sql = "SELECT count(*) FROM changes WHERE version > ?"
        return int(self._database.execute(sql, (version,))[0][0])

    def record(self, version: int, changes: Iterable[Change]) -> None:
        rows = ((version, *change) for change in changes)
        self._database.execute_many("INSERT INTO changes VALUES (?,?,?,?)", rows)

    def read_snapshot(self, columns: Array | None = None) -> Iterator[tuple[Array, Array, Array]]:
        """The classes, columns and counts of the saved table, or of its blocks with `columns`."""
        sql = "SELECT block, checksum, cells FROM snapshot WHERE block"
        if columns is None:
            step = packing.N_BLOCKS // 16
            starts = range(0, packing.N_BLOCKS, step)
            wanted = [(f"BETWEEN {start} AND {start + step - 1}", step) for start in starts]
        else:
            numbers = set((columns >> packing.BLOCK_BITS).tolist())
            wanted = [(f"IN ({','.join(map(str, numbers))})", len(numbers))] if numbers else []
        for condition, expected in wanted:
            blocks = self._database.execute(f"{sql} {condition} ORDER BY block")
            if len(blocks) != expected:
                raise packing.Damaged("the snapshot is incomplete")
            yield packing.unpack_blocks(blocks)

    def write_snapshot(self, columns: Array, counts: Array, changes_after: int) -> None:
        self._database.execute("DELETE FROM changes WHERE version <= ?", (changes_after,))
        self._database.execute("DELETE FROM snapshot")
        self._database.execute_many(
            "INSERT INTO snapshot VALUES (?,?,?)", packing.pack_blocks(columns, counts)
        )

    def drop_idle_features(self) -> None:
        kept = "label = ? AND features IS NOT NULL"
        sql = f"""UPDATE messages SET features = NULL WHERE {kept} AND weight = 0 AND id <
            (SELECT id FROM messages WHERE {kept} ORDER BY id DESC LIMIT 1 OFFSET ?)"""
        for label in (HAM, SPAM):
            self._database.execute(sql, (label, label, KEPT_PER_CLASS))


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
