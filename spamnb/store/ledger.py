"""The ledger: a row for each learned message, and what lets replicas follow it cheaply."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from spamnb.rows import HAM, SPAM
from spamnb.store import packing
from spamnb.store.records import (
    SHARED,
    Change,
    Correction,
    Entry,
    Head,
    Origin,
    Owner,
    Settings,
    State,
)
from spamnb.store.schema import FORMAT, TABLES

if TYPE_CHECKING:
    from spamnb.rows import Array
    from spamnb.store.database import Database

_ENTRY, _OWNER, _CORRECTION = (", ".join(each._fields) for each in (Entry, Owner, Correction))
_KEPT = "owner = ? AND label = ? AND features IS NOT NULL"
_PAGE = 500
# Conditions on messages.
COUNTED, WITH_FEATURES = "weight > 0", "features IS NOT NULL"
WEIGHED = "features IS NOT NULL AND (weight > 0 OR is_doubted = 1)"
AGREED = f"origin >= {Origin.AGREED:d}"
VOTED = f"features IS NOT NULL AND origin IN ({Origin.VOTE:d}, {Origin.FAILED_VOTE:d})"


class Ledger:
    """One owner's part, within a transaction. Without a `format`, there are no tables yet."""

    def __init__(self, database: Database, format: int | None, owner: str = SHARED) -> None:
        self.database, self.format, self.name = database, format, owner

    def of(self, owner: str) -> Ledger:
        return Ledger(self.database, self.format, owner)

    def _query(self, sql: str, *values: object) -> list[Any]:
        """Run SQL in which `{table}` reads as the current format has it."""
        if self.format is None:
            return []
        if "{" in sql:
            sql = sql.format_map(_NAMES if self.format == FORMAT else _older_tables())
        return self.database.execute(sql, values)

    def own(self, sql: str, *values: object) -> list[Any]:
        """Run SQL whose first value is the owner."""
        return self._query(sql, self.name, *values)

    def _each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.database.execute_many(sql, rows)

    # The whole model

    def head(self) -> Head:
        sql = "SELECT * FROM {state}, {settings} LEFT JOIN {owners} ON owner = ''"
        if not (rows := self._query(sql)):
            return Head()
        row, first = rows[0], len(State._fields)
        second = first + len(Settings._fields)
        shared = Owner() if row[second] is None else Owner(*row[second + 1 :])
        return Head(State(*row[:first]), Settings(*row[first:second]), shared)

    def save(self, record: State | Settings) -> None:
        table = "state" if isinstance(record, State) else "settings"
        self._query(f"DELETE FROM {table}")
        self._query(f"INSERT INTO {table} VALUES ({_marks(record)})", *record)

    def users(self, changed_since: int = 0) -> dict[str, Owner]:
        sql = f"SELECT owner, {_OWNER} FROM {{owners}} WHERE version > ? AND owner <> ''"
        return {name: Owner(*rest) for name, *rest in self._query(sql, changed_since)}

    # The owner

    def owner(self) -> Owner:
        rows = self.own(f"SELECT {_OWNER} FROM {{owners}} WHERE owner = ?")
        return Owner(*rows[0]) if rows else Owner()

    def save_owner(self, owner: Owner) -> None:
        self.own("DELETE FROM owners WHERE owner = ?")
        self.own(f"INSERT INTO owners VALUES (?,{_marks(owner)})", *owner)

    def erase(self) -> None:
        """Delete all that this owner has."""
        self.own("DELETE FROM sketches WHERE message IN (SELECT id FROM messages WHERE owner = ?)")
        for table in ("messages", "corrections", "senders", "changes", "bookmarks", "owners"):
            self.own(f"DELETE FROM {table} WHERE owner = ?")

    # Messages

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        rows = self.own(f"SELECT {_ENTRY} FROM {{messages}} WHERE {condition}", *values)
        return list(map(_entry, rows))

    def find(self, digests: Sequence[bytes]) -> dict[bytes, Entry]:
        found: list[Entry] = []
        digests = sorted(set(digests))  # so that the index is read in its order
        for start in range(0, len(digests), _PAGE):
            some = digests[start : start + _PAGE]
            found += self._entries(f"owner = ? AND digest IN ({_marks(some)})", *some)
        return {entry.digest: entry for entry in found}

    def ids(self, digests: Sequence[bytes]) -> dict[bytes, int]:
        found: dict[bytes, int] = {}
        for start in range(0, len(digests), _PAGE):
            some = digests[start : start + _PAGE]
            sql = f"SELECT digest, id FROM messages WHERE owner = ? AND digest IN ({_marks(some)})"
            found.update(self.own(sql, *some))
        return found

    def with_owners(self, ids: Sequence[int]) -> dict[int, tuple[str, Entry]]:
        """A few messages by ID, each with its owner."""
        sql = f"SELECT {_ENTRY}, owner, id FROM messages WHERE id IN ({_marks(ids)})"
        return {row[-1]: (row[-2], _entry(row)) for row in self._query(sql, *ids)}

    def sample(self, label: int, seed: bytes, count: int) -> list[Entry]:
        """Messages chosen by chance: digests are random, so any run of them is a fair sample."""
        found = self._entries(
            f"{_KEPT} AND digest >= ? ORDER BY digest LIMIT ?", label, seed, count
        )
        if missing := count - len(found):
            found += self._entries(
                f"{_KEPT} AND digest < ? ORDER BY digest LIMIT ?", label, seed, missing
            )
        return found

    def newest(self, label: int, count: int) -> list[Entry]:
        return self._entries(f"{_KEPT} ORDER BY id DESC LIMIT ?", label, count)

    def page(self, after: int, condition: str = "1 = 1") -> tuple[list[Entry], int]:
        """The next few hundred messages, oldest first, and where to go on from."""
        sql = f"""SELECT {_ENTRY}, id FROM {{messages}} WHERE owner = ? AND id > ? AND {condition}
            ORDER BY id LIMIT {_PAGE}"""
        rows = self.own(sql, after)
        return list(map(_entry, rows)), rows[-1][-1] if rows else after

    def pages(self, condition: str = "1 = 1") -> Iterator[list[Entry]]:
        entries, after = self.page(0, condition)
        while entries:
            yield entries
            entries, after = self.page(after, condition)

    def kept(self, label: int) -> list[tuple[bytes, int, int, int]]:
        """The digest, weight, doubt and ID of each message that has its features, oldest first."""
        sql = f"SELECT digest, weight, is_doubted, id FROM messages WHERE {_KEPT} ORDER BY id"
        return self.own(sql, label)

    def has_any(self, condition: str) -> bool:
        return bool(self.own(f"SELECT 1 FROM {{messages}} WHERE owner = ? AND {condition} LIMIT 1"))

    def count(self, condition: str = "1 = 1") -> tuple[int, int]:
        """The numbers of ham and spam."""
        sql = "SELECT count(*), coalesce(sum(label), 0) FROM messages WHERE owner = ?"
        ((total, spam),) = self.own(f"{sql} AND {condition}") or [(0, 0)]
        return total - spam, spam

    def count_doubted(self) -> int:
        rows = self.own("SELECT count(*) FROM {messages} WHERE owner = ? AND is_doubted = 1")
        return rows[0][0] if rows else 0

    def count_agreed(self) -> int:
        rows = self.own(f"SELECT count(*) FROM {{messages}} WHERE owner = ? AND {AGREED}")
        return rows[0][0] if rows else 0

    def agreed(self) -> set[bytes]:
        rows = self.own(f"SELECT digest FROM messages WHERE owner = ? AND {AGREED}")
        return {row[0] for row in rows}

    def imitations(self, entries: Iterable[Entry], unstored: Iterable[Entry] = ()) -> set[bytes]:
        """The digests of the spam that failed authentication in the name of someone with ham."""
        failed = [entry for entry in entries if entry.domain and entry.label == SPAM]
        sql = f"""SELECT 1 FROM messages WHERE owner IN (?, '') AND domain = ?
            AND domain <> 0 AND label = {HAM} LIMIT 1"""
        real = {domain for domain in {entry.domain for entry in failed} if self.own(sql, domain)}
        real |= {entry.domain for entry in unstored if entry.label == HAM}
        return {entry.digest for entry in failed if entry.domain in real}

    def insert(self, entries: Iterable[Entry]) -> None:
        rows = [(self.name, *e[:4], e.features or None, *e[5:]) for e in entries]
        self._each(f"INSERT INTO messages (owner, {_ENTRY}) VALUES (?,?,?,?,?,?,?,?,?,?)", rows)
        self.database.note_growth(len(rows))

    def reweigh(self, entries: Iterable[Entry]) -> None:
        """Store weights and doubts, for those that still have that label and their features."""
        self._each(
            f"UPDATE messages SET weight = ?, is_doubted = ? WHERE {_KEPT} AND digest = ?",
            ((e.weight, e.is_doubted, self.name, e.label, e.digest) for e in entries),
        )

    def replace_features(self, entries: Iterable[Entry]) -> None:
        self._each(
            "UPDATE messages SET features = ?, features_version = ? WHERE owner = ? AND digest = ?",
            ((e.features, e.features_version, self.name, e.digest) for e in entries),
        )

    def delete(self, digests: Iterable[bytes]) -> None:
        sql = "DELETE FROM messages WHERE owner = ? AND digest = ?"
        self._each(sql, ((self.name, digest) for digest in digests))

    def delete_all(self, condition: str) -> None:
        self.own(f"DELETE FROM messages WHERE owner = ? AND {condition}")

    def drop_features(self, ids: Sequence[int], *, only_bulk: bool) -> None:
        # An UPDATE would leave SQLite's pages mostly empty, and the file as large as before.
        bare = "id, owner, " + _ENTRY.replace(" features,", "")
        rows = []
        for start in range(0, len(ids), _PAGE):
            some = ids[start : start + _PAGE]
            chosen = f"FROM messages WHERE id IN ({_marks(some)})"
            chosen += f" AND origin = {Origin.BULK:d}" * only_bulk
            rows += self._query(f"SELECT {bare} {chosen}", *some)
            self._query(f"DELETE FROM sketches WHERE message IN (SELECT id {chosen})", *some)
            self._query(f"DELETE {chosen}", *some)
        self._each(f"INSERT INTO messages ({bare}) VALUES (?,?,?,?,?,?,?,?,?,?)", sorted(rows))

    # Corrections, which are their own log of changes: one that is forgotten stays for a while

    def corrections(self, since: int = -1) -> list[Correction]:
        return self._corrections("version > ?", since)

    def corrections_for(self, sketch: bytes, features_version: int) -> list[Correction]:
        """Leave out those that cannot concern a message with this sketch."""
        condition = "(length(features) > 0 OR sketch = ? OR features_version <> ?)"
        return self._corrections(condition, sketch, features_version)

    def _corrections(self, condition: str, *values: object) -> list[Correction]:
        """Oldest first."""
        sql = f"SELECT id, {_CORRECTION} FROM {{corrections}} WHERE owner = ? AND {condition}"
        return [Correction(*row[1:]) for row in sorted(self.own(sql, *values))]

    def save_corrections(self, version: int, corrections: Sequence[Correction]) -> None:
        sql = "DELETE FROM corrections WHERE owner = ? AND digest = ?"
        self._each(sql, ((self.name, each.digest) for each in corrections))
        sql = f"INSERT INTO corrections (owner, version, {_CORRECTION}) VALUES (?,?,?,?,?,?,?,?)"
        self._each(sql, ((self.name, version, *each) for each in corrections))

    # Bookmarks: how far `sync` has come in each folder

    def bookmarks(self, source: str) -> dict[str, str]:
        sql = "SELECT key, value FROM bookmarks WHERE owner = ? AND source = ?"
        return dict(self.own(sql, source))

    def bookmark_sources(self) -> list[str]:
        return [row[0] for row in self.own("SELECT DISTINCT source FROM bookmarks WHERE owner = ?")]

    def save_bookmarks(self, source: str, changes: Mapping[str, str | None]) -> None:
        self._each(
            "DELETE FROM bookmarks WHERE owner = ? AND source = ? AND key = ?",
            ((self.name, source, key) for key in changes),
        )
        self._each(
            "INSERT INTO bookmarks VALUES (?,?,?,?)",
            ((self.name, source, *pair) for pair in changes.items() if pair[1] is not None),
        )

    # Changes

    def changes_since(self, version: int) -> list[Change]:
        sql = "SELECT label, weight, features FROM changes WHERE owner = ? AND version > ?"
        return [Change(*row) for row in self.own(sql, version)]

    def count_changes_since(self, version: int) -> int:
        sql = "SELECT count(*) FROM changes WHERE owner = ? AND version > ?"
        return int(self.own(sql, version)[0][0])

    def record(self, version: int, changes: Iterable[Change]) -> None:
        rows = ((self.name, version, *change) for change in changes)
        self._each("INSERT INTO changes VALUES (?,?,?,?,?)", rows)

    def drop_changes(self, up_to_version: int) -> None:
        """Drop what only a replica from before that version would need."""
        self.own("DELETE FROM changes WHERE owner = ? AND version <= ?", up_to_version)
        sql = "DELETE FROM corrections WHERE owner = ? AND version <= ? AND reach = 0"
        self.own(sql, up_to_version)

    # The shared model's snapshot

    def read_snapshot(self, columns: Array | None = None) -> Iterator[tuple[Array, Array, Array]]:
        """The classes, columns and counts of the saved table, or of its blocks with `columns`."""
        sql = "SELECT block, checksum, cells FROM snapshot WHERE block"
        if columns is None:
            wanted = [(f"BETWEEN {s[0]} AND {s[-1]}", len(s)) for s in packing.STRETCHES]
        else:
            numbers = set((columns >> packing.BLOCK_BITS).tolist())
            wanted = [(f"IN ({','.join(map(str, numbers))})", len(numbers))] if numbers else []
        for condition, expected in wanted:
            blocks = self._query(f"{sql} {condition} ORDER BY block")
            if len(blocks) != expected:
                raise packing.Damaged("the snapshot is incomplete")
            yield packing.unpack_blocks(blocks)

    def write_snapshot(self, columns: Array, counts: Array) -> None:
        self._query("DELETE FROM snapshot")
        blocks = packing.pack_blocks(columns, counts)
        self._each("INSERT INTO snapshot VALUES (?,?,?)", blocks)


def learned_before(time: int) -> str:
    """A condition on messages. An agreed lesson is as old as its votes, and goes with them."""
    return f"learned < {time:d} AND NOT {AGREED}"


def _entry(row: Sequence[Any]) -> Entry:
    return Entry(row[0], row[1], row[2], row[3], row[4] or b"", row[5], row[6], row[7], row[8])


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


_NAMES = {name: name for name in TABLES}


def _older_tables() -> dict[str, str]:
    from spamnb.store.format1 import VIEWS

    return {name: f"({sql}) AS {name}" for name, sql in VIEWS.items()}
