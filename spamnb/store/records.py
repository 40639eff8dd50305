"""What a ledger holds, in Python and in SQL that both SQLite and PostgreSQL accept."""

from typing import NamedTuple

FORMAT = 1
HAM, SPAM = 0, 1
LABELS = ("ham", "spam")
# The owner of the model that all users share. No user's name is empty.
SHARED = ""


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
    """Everything about the shared model, or a personal one, that is not per message."""

    origin: str = ""  # tells this ledger from one that has taken its place
    version: int = 0  # of the last transaction that changed it; the shared one counts them all
    ham: int = 0
    spam: int = 0
    ham_below: float = float("-inf")
    spam_above: float = float("inf")
    learned_since_tuning: int = 0
    recent_ham: bytes = b""  # how the last few ham scored just before they were learned
    changes_after: int = 0  # `changes` is complete for readers at this version or later

    # The rest counts only in the shared state.
    model: str = "multinomial"
    false_positive_rate: float = 0.001
    users_after: int = 0  # no user has been deleted since this version
    snapshot_version: int = 0
    snapshot_sums: bytes = b""  # the table's totals and documents then
    table_sums: bytes = b""  # and now


_SQL_TYPES = {str: "TEXT", int: "BIGINT", float: "DOUBLE PRECISION", bytes: "BLOB"}
_STATE = (f"{name} {_SQL_TYPES[kind]} NOT NULL" for name, kind in State.__annotations__.items())

SCHEMA = (
    "CREATE TABLE format (version INTEGER NOT NULL)",
    f"INSERT INTO format VALUES ({FORMAT})",
    f"CREATE TABLE state (owner TEXT PRIMARY KEY, {', '.join(_STATE)})",
    "CREATE INDEX state_by_version ON state (version)",
    """CREATE TABLE messages (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, digest BLOB NOT NULL,
        label INTEGER NOT NULL, weight BIGINT NOT NULL, learned BIGINT NOT NULL, features BLOB,
        UNIQUE (owner, digest))""",
    "CREATE INDEX messages_by_age ON messages (owner, id)",
    "CREATE INDEX counted_by_age ON messages (owner, id) WHERE weight > 0",
    "CREATE INDEX kept_by_digest ON messages (owner, label, digest) WHERE features IS NOT NULL",
    "CREATE INDEX kept_by_age ON messages (owner, label, id) WHERE features IS NOT NULL",
    """CREATE TABLE changes (owner TEXT NOT NULL, version BIGINT NOT NULL, label INTEGER NOT NULL,
        weight BIGINT NOT NULL, features BLOB NOT NULL)""",
    "CREATE INDEX changes_by_version ON changes (owner, version)",
    """CREATE TABLE snapshot (block INTEGER PRIMARY KEY, checksum BIGINT NOT NULL,
        cells BLOB NOT NULL)""",
    """CREATE TABLE bookmarks (owner TEXT NOT NULL, source TEXT NOT NULL, key TEXT NOT NULL,
        value TEXT NOT NULL, PRIMARY KEY (owner, source, key))""",
)
