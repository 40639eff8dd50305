"""The ledger: a row for each learned message, and what lets readers follow it cheaply.

A count table is the sum over one owner's `messages`, and `changes` holds what was lately added or
taken out. For the shared model, `snapshot` holds the sum as of some version.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from spamnb.errors import CorruptModelError, ModelError
from spamnb.store import packing
from spamnb.store.location import is_url
from spamnb.store.records import FORMAT, HAM, SCHEMA, SHARED, SPAM, Change, Entry, State
from spamnb.store.sqlite import SQLite

if TYPE_CHECKING:
    from spamnb.rows import Array
    from spamnb.store.database import Database

# How many changes a cold reader may have to apply on top of the snapshot.
MAX_CHANGES = 96
# Messages of weight 0 are in no count, so only the newest of each class keep their features, for
# rehearsal and thresholds.
KEPT_PER_CLASS = 3000

_ENTRY = "digest, label, weight, learned, features"
_STATE = ", ".join(State._fields)
_KEPT = "owner = ? AND label = ? AND features IS NOT NULL"


def open_ledger(db: str | None) -> Ledger:
    """The shared model's ledger at a URL, in a file, or in memory."""
    if db and is_url(db):
        from spamnb.store.postgres import Postgres

        return Ledger(Postgres(db))
    if db and ("://" in db or "password=" in db):  # not shown, since it may hold a password
        raise ModelError("a model is a file, or a URL that starts with postgresql://")
    return Ledger(SQLite(db))


class Ledger:
    """One owner's view. All but `of`, `peek` and `close` must be called inside `transaction`."""

    def __init__(self, database: Database, owner: str = SHARED) -> None:
        self.database = database
        self.name = database.name
        self.owner = owner

    def of(self, owner: str) -> Ledger:
        return Ledger(self.database, owner)

    def close(self) -> None:
        self.database.close()

    def peek(self) -> tuple[str, int] | None:
        """The origin and version, if they can be had without waiting."""
        rows = self.database.peek("SELECT origin, version FROM state WHERE owner = ''")
        return rows[0] if rows else None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[State]:
        """Yield the shared state. If its version is 0, a reader has nothing else to read."""
        try:
            with self.database.transaction(SCHEMA, write=write) as exists:
                if exists:
                    self._check_format()
                yield self.of(SHARED).state() if exists else State()
        except packing.Damaged as error:
            raise CorruptModelError(self.name, error) from error

    def _check_format(self) -> None:
        found = self.database.execute("SELECT max(version) FROM format")[0][0]
        if found != FORMAT:
            raise ModelError(
                f"{self.name} has format {found}, from a newer release; upgrade spamnb to use it"
            )

    def _own(self, sql: str, *values: object) -> list[Any]:
        """Run SQL whose first value is the owner."""
        return self.database.execute(sql, (self.owner, *values))

    # States

    def state(self) -> State:
        rows = self._own(f"SELECT {_STATE} FROM state WHERE owner = ?")
        return State(*rows[0]) if rows else State()

    def save_state(self, state: State) -> None:
        self._own("DELETE FROM state WHERE owner = ?")
        self._own(f"INSERT INTO state VALUES (?,{_marks(state)})", *state)

    def users(self, changed_since: int = 0) -> dict[str, State]:
        sql = f"SELECT owner, {_STATE} FROM state WHERE version > ? AND owner <> ''"
        return {name: State(*rest) for name, *rest in self.database.execute(sql, (changed_since,))}

    def erase(self) -> None:
        """Delete all that this owner has."""
        for table in ("messages", "changes", "bookmarks", "state"):
            self._own(f"DELETE FROM {table} WHERE owner = ?")

    # Messages

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        return list(
            map(_entry, self._own(f"SELECT {_ENTRY} FROM messages WHERE {condition}", *values))
        )

    def find(self, digests: Sequence[bytes]) -> dict[bytes, Entry]:
        found = self._entries(f"owner = ? AND digest IN ({_marks(digests)})", *digests)
        return {entry.digest: entry for entry in found}

    def sample(self, label: int, seed: bytes, count: int) -> list[Entry]:
        """Messages chosen by chance: digests are random, so any run of them is a fair sample."""
        condition = _KEPT + " AND digest {} ? ORDER BY digest LIMIT ?"
        found = self._entries(condition.format(">="), label, seed, count)
        if len(found) < count:
            found += self._entries(condition.format("<"), label, seed, count - len(found))
        return found

    def newest(self, label: int, count: int) -> list[Entry]:
        return self._entries(f"{_KEPT} ORDER BY id DESC LIMIT ?", label, count)

    def pages(self, *, weighted: bool = False) -> Iterator[list[Entry]]:
        """Every message, oldest first, a few hundred at a time."""
        sql = f"""SELECT {_ENTRY}, id FROM messages WHERE owner = ? AND id > ?
            {"AND weight > 0" * weighted} ORDER BY id LIMIT 500"""
        last = 0
        while rows := self._own(sql, last):
            yield list(map(_entry, rows))
            last = rows[-1][-1]

    def count(self) -> dict[str, int]:
        sql = "SELECT label, count(*) FROM messages WHERE owner = ? GROUP BY label"
        counts = dict(self._own(sql))
        return {"ham": counts.get(HAM, 0), "spam": counts.get(SPAM, 0)}

    def insert(self, entries: Iterable[Entry]) -> None:
        self.database.execute_many(
            f"INSERT INTO messages (owner, {_ENTRY}) VALUES (?,?,?,?,?,?)",
            ((self.owner, *entry[:4], entry.features or None) for entry in entries),
        )

    def add_weight(self, digest: bytes, weight: int) -> None:
        sql = "UPDATE messages SET weight = weight + ? WHERE owner = ? AND digest = ?"
        self.database.execute(sql, (weight, self.owner, digest))

    def total_weight(self) -> int:
        sql = "SELECT coalesce(sum(weight), 0) FROM messages WHERE owner = ? AND weight > 0"
        return int(self._own(sql)[0][0])

    def clear_weights(self) -> None:
        self._own("UPDATE messages SET weight = 0 WHERE owner = ? AND weight > 0")

    def delete(self, digest: bytes) -> None:
        self._own("DELETE FROM messages WHERE owner = ? AND digest = ?", digest)

    def delete_learned_before(self, time: int) -> int:
        condition = "FROM messages WHERE owner = ? AND learned < ?"
        deleted: int = self._own(f"SELECT count(*) {condition}", time)[0][0]
        self._own(f"DELETE {condition}", time)
        return deleted

    def drop_idle_features(self) -> None:
        # An UPDATE would leave SQLite's pages mostly empty, and the file as large as before.
        idle = f"""FROM messages WHERE {_KEPT} AND weight = 0 AND id <
            (SELECT id FROM messages WHERE {_KEPT} ORDER BY id DESC LIMIT 1 OFFSET ?)"""
        bare = "id, owner, digest, label, weight, learned"
        rows = []
        for label in (HAM, SPAM):
            values = label, self.owner, label, KEPT_PER_CLASS
            rows += self._own(f"SELECT {bare} {idle}", *values)
            self._own(f"DELETE {idle}", *values)
        sql = f"INSERT INTO messages ({bare}) VALUES (?,?,?,?,?,?)"
        self.database.execute_many(sql, sorted(rows))

    # Bookmarks: how far `sync` has come in each folder

    def bookmarks(self, source: str) -> dict[str, str]:
        sql = "SELECT key, value FROM bookmarks WHERE owner = ? AND source = ?"
        return dict(self._own(sql, source))

    def bookmark_sources(self) -> list[str]:
        return [
            row[0] for row in self._own("SELECT DISTINCT source FROM bookmarks WHERE owner = ?")
        ]

    def save_bookmarks(self, source: str, changes: Mapping[str, str | None]) -> None:
        self.database.execute_many(
            "DELETE FROM bookmarks WHERE owner = ? AND source = ? AND key = ?",
            ((self.owner, source, key) for key in changes),
        )
        self.database.execute_many(
            "INSERT INTO bookmarks VALUES (?,?,?,?)",
            ((self.owner, source, *pair) for pair in changes.items() if pair[1] is not None),
        )

    # Changes

    def changes_since(self, version: int) -> list[Change]:
        sql = "SELECT label, weight, features FROM changes WHERE owner = ? AND version > ?"
        return [Change(*row) for row in self._own(sql, version)]

    def count_changes_since(self, version: int) -> int:
        sql = "SELECT count(*) FROM changes WHERE owner = ? AND version > ?"
        return int(self._own(sql, version)[0][0])

    def record(self, version: int, changes: Iterable[Change]) -> None:
        rows = ((self.owner, version, *change) for change in changes)
        self.database.execute_many("INSERT INTO changes VALUES (?,?,?,?,?)", rows)

    def drop_changes(self, up_to_version: int) -> None:
        self._own("DELETE FROM changes WHERE owner = ? AND version <= ?", up_to_version)

    # The shared model's snapshot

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
            blocks = self.database.execute(f"{sql} {condition} ORDER BY block")
            if len(blocks) != expected:
                raise packing.Damaged("the snapshot is incomplete")
            yield packing.unpack_blocks(blocks)

    def write_snapshot(self, columns: Array, counts: Array) -> None:
        self.database.execute("DELETE FROM snapshot")
        blocks = packing.pack_blocks(columns, counts)
        self.database.execute_many("INSERT INTO snapshot VALUES (?,?,?)", blocks)


def _entry(row: Sequence[Any]) -> Entry:
    return Entry(row[0], row[1], row[2], row[3], row[4] or b"")


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
