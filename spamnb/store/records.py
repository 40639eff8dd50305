"""What a ledger holds. Each record is a row of the table that `schema.py` gives for it."""

import math
import os
from enum import IntEnum
from typing import NamedTuple

# The owner of the model that all users share. No user's name is empty.
SHARED = ""
# Each transaction has a random stamp of so many hex digits. A replica that has missed more
# transactions than are kept loads everything again.
STAMP_CHARS, _STAMPS_KEPT = 8, 500


class Lesson(NamedTuple):
    """A message that is to be learned."""

    digest: bytes
    label: int
    features: bytes
    fields: str = ""  # those of its header that tell of its sender or verdict; never stored


class Origin(IntEnum):
    """How a message came to be learned. The numbers are stored."""

    BULK = 0
    ECHO = 1  # taught alone, under the label that our own header gave it
    VOTE = 2  # taught alone otherwise
    FAILED_VOTE = 3  # the same, for spam that failed authentication
    AGREED = 4  # the shared model has it from users' votes
    AGREED_FAILED = 5  # the same, from a FAILED_VOTE


class Entry(NamedTuple):
    """A learned message."""

    digest: bytes
    label: int
    weight: int
    learned: int  # seconds since 1970
    features: bytes  # empty once they have been dropped
    features_version: int
    is_doubted: int = 0  # whether its label looked wrong when it was last weighed
    # The key of the From domain, for ham and for spam that failed authentication. Such spam gets no
    # weight if there is ham of its domain, or it would count against the real sender.
    domain: int = 0
    origin: int = 0  # see `Origin`


class Change(NamedTuple):
    label: int
    weight: int
    features: bytes


class Correction(NamedTuple):
    """What is remembered of a message that was taught alone, whatever its verdict had been."""

    digest: bytes
    label: int
    reach: int  # see `learning.copies.Reach`
    sketch: bytes = b""
    features: bytes = b""  # only if it reaches its near copies
    features_version: int = 0  # which read the sketch and the features


class Fact(IntEnum):
    """What is known of an address, a domain or a Message-ID. The numbers are stored."""

    ALLOWED = 1
    BLOCKED = 2
    SENT = 4  # the user wrote to this address, or under this ID
    RESCUED = 8
    REPORTED = 16  # which ends the trust of SENT and RESCUED
    OWN = 32  # the user wrote from this address
    ON_LIST = 64  # the user wrote to a mailing list at this address, or under this ID
    LIST = 128  # the address of a mailing list; only learning needs it


RULES = Fact.ALLOWED | Fact.BLOCKED


class Sender(NamedTuple):
    key: int  # see `mail.sender_keys`
    fact: int
    message: bytes  # the digest of the rescue or report that taught it
    learned: int
    detail: bytes = b""  # a rule's pattern, or the keys of those to whom an ID was sent


class Settings(NamedTuple):
    kind: str = "multinomial"
    false_positive_rate: float = 0.001
    authserv_id: str = ""
    shared_after: int = 0  # so many users must agree on a lesson; at 0, none is shared

    def as_options(self) -> dict[str, object]:
        """Under the names that users know, where `--model` chooses the kind."""
        options = self._asdict()
        return {"model": options.pop("kind"), **options}


class State(NamedTuple):
    """What a replica needs to follow the ledger as a whole."""

    stamps: str = ""  # of the latest transactions, newest first
    version: int = 0  # counts the transactions; at 0 there is nothing else to read
    users_after: int = 0  # no user has been deleted since this version
    snapshot_version: int = 0
    snapshot_sums: bytes = b""  # the shared table's sums then

    def stamped(self) -> State:
        """The state after one more transaction."""
        stamps = os.urandom(STAMP_CHARS // 2).hex() + self.stamps
        return self._replace(stamps=stamps[: STAMP_CHARS * _STAMPS_KEPT], version=self.version + 1)

    def stamp_of(self, version: int) -> str:
        """It is empty for a version that is too old, or yet to come."""
        start = (self.version - version) * STAMP_CHARS
        return self.stamps[start : start + STAMP_CHARS] if start >= 0 else ""

    def continues(self, earlier: State) -> bool:
        """False for another ledger, and for a backup that was put back and has learned since."""
        stamp = self.stamp_of(earlier.version)
        return bool(stamp) and earlier.stamps.startswith(stamp)


class Owner(NamedTuple):
    """What has been derived from one owner's messages."""

    version: int = 0  # of the last transaction that changed this owner
    changes_after: int = 0  # the changes are complete for replicas at this version or later
    ham: int = 0
    spam: int = 0
    ham_below: float = -math.inf
    spam_above: float = math.inf
    lessons_since_cutoffs: int = 0
    change: float = 0.0  # all that there has ever been; see `learning.schedule`
    change_at_refit: float = 0.0
    next_refit_after: float = 0.0  # until this change, a single lesson begins no refit
    shared_change_at_refit: float = 0.0  # tells which fit of the shared model a user's weights suit
    noise: float = 0.0  # the share of labels that looked wrong in the last refit
    ignored: bytes = b""  # columns that count for nothing
    senders_version: int = 0  # of the last change to its senders; 0 if it never had any
    senders_after: int = 0  # no sender has been taken out since this version
    authserv_tally: str = ""  # see `filtering.authserv_tally`


class Head(NamedTuple):
    """What every transaction reads first."""

    state: State = State()
    settings: Settings = Settings()
    shared: Owner = Owner()
