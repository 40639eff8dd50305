"""Thunderbird's copy of an IMAP folder, whose true state is only in the .msf index beside it.

In a local folder, Thunderbird keeps the flags in each message up to date. In an IMAP folder it
writes "read" into every message, and leaves those that were moved or deleted as they are.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from spamnb.errors import MissingInputError, printable
from spamnb.mail.headers import content_start
from spamnb.sources import status

_MESSAGES = "ns:msg:db:row:scope:msgs:all", 1
_FOLDER = "ns:msg:db:row:scope:dbfolderinfo:all", 1
_COLUMNS = frozenset(("flags", "keywords", "storeToken", "msgOffset"))
_IMAP_FOLDER = 0x2000  # among a folder's flags
_DOWNLOADED = 0x80  # among a message's flags. Without it, its place is left from another folder.
_ADVICE = (
    "use Repair Folder in the folder's properties in Thunderbird, or sync the IMAP account itself"
)

FileVersion = tuple[int, int, int]


class Entry(NamedTuple):
    flags: int
    keywords: str


# The downloaded messages by their places: offsets in the mbox, or the names of their own files.
Index = dict[str, Entry]


def index_of(path: str) -> Index | None:
    """The index for an mbox or a message file, if that belongs to an IMAP folder.

    A bad index is a `MissingInputError`, so that `sync` goes on with the other folders.
    """
    index_path = index_path_of(path)
    if os.path.isfile(index_path):
        folder_flags, index = _read_index(index_path, file_version(index_path))
        if folder_flags is not None:
            return index if folder_flags & _IMAP_FOLDER else None
    if "ImapMail" in index_path.split(os.sep):
        raise MissingInputError(
            f"{printable(index_path)} is missing or damaged, so the mail that was moved or deleted "
            f"cannot be told from the rest; {_ADVICE}. To read all of it anyway, copy the folder "
            "to a place outside ImapMail"
        )
    return None


def index_path_of(path: str) -> str:
    path = os.path.abspath(path)
    return (os.path.dirname(os.path.dirname(path)) if is_message_file(path) else path) + ".msf"


def is_message_file(path: str) -> bool:
    """Whether this is FOLDER/cur/NAME.eml, as Thunderbird can keep mail in place of an mbox."""
    return path.endswith(".eml") and os.path.basename(os.path.dirname(path)) == "cur"


def file_version(path: str) -> FileVersion:
    found = os.stat(path)
    return found.st_ino, found.st_size, found.st_ctime_ns


def updated(message: bytes, entry: Entry | None) -> tuple[bytes, bool]:
    """The message with its flags on top, as in a local folder, and whether it is deleted."""
    if entry is None:
        return message, True
    # Older versions start even a message's own file with a From_ line.
    message = status.mozilla_fields(entry.flags, entry.keywords) + message[content_start(message) :]
    return message, status.is_deleted(message)


def updated_mbox(
    path: str, messages: Iterable[tuple[bytes, bool, int]], index: Index
) -> Iterator[tuple[bytes, bool]]:
    """The same for all that `split_mbox` yields."""
    found = 0
    for message, _, offset in messages:
        entry = index.get(str(offset))
        found += entry is not None
        yield updated(message, entry)
    if 2 * found < len(index):  # a few may be damaged, and then Thunderbird cannot show them either
        raise MissingInputError(
            f"{printable(path)}: most messages are not where its .msf index says; {_ADVICE}"
        )


@lru_cache(maxsize=1)  # for a folder with a file per message
def _read_index(path: str, _version: FileVersion) -> tuple[int | None, Index]:
    """The folder's flags, which a damaged index lacks since they come last, and its messages."""
    from spamnb.sources.mork import read_tables  # other mail must not wait for its patterns

    with open(path, "rb") as file:
        tables = read_tables(file.read(), _COLUMNS)
    index = {}
    for row in tables.get(_MESSAGES, []):
        if (flags := _number(row.get("flags"))) & _DOWNLOADED:
            # Older versions have only the offset.
            place = row.get("storeToken") or str(_number(row.get("msgOffset")))
            index[place] = Entry(flags, row.get("keywords", ""))
    folder = tables.get(_FOLDER)
    return _number(folder[0].get("flags")) if folder else None, index


def _number(text: str | None) -> int:
    return int(text, 16) if text and re.fullmatch("[0-9a-fA-F]{1,16}", text) else 0
