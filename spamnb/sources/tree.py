"""Find the mail folders under a directory, whichever program laid them out."""

import os
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import groupby
from typing import Any, NamedTuple

from spamnb.sources import compression, takeout
from spamnb.sources.files import errors_naming, head_of
from spamnb.sources.folders import Role, role_of
from spamnb.sources.maildir import PARTS, is_maildir
from spamnb.sources.mbox import is_mbox

# What mail clients, servers and file managers keep next to the mail.
_BOOKKEEPING = re.compile(
    r"\..*|.*\.(?:msf|toc|cmeta|ev-summary(?:-meta)?|ibex\.index(?:\.data)?|plist|mozmsgs|lock)"
    r"|dovecot(?:\.(?:list\.index|index|mailbox\.log)|-(?:uid|keywords|acl)).*|subscriptions"
    r"|msgFilterRules\.dat|popstate\.dat|filterlog\.html|smart mailboxes|nstmp(?:-[0-9]+)?"
    r"|table_of_contents|MailData|.*\.emlxpart|archive_browser\.html|User Settings"
    r"|Thumbs\.db|desktop\.ini|index|lost\+found",
    re.DOTALL,
)
# Even with a From_ line, a file so named is a message, and its name is no folder's.
_MESSAGE_NAME = re.compile(r".*\.(?i:eml|emlx|txt)|[0-9]{5}.*|[0-9]{1,3}", re.DOTALL)
_SUFFIXES = re.compile(rf"(?i)(?:\.(?:sbd|mbox|imapmbox|mbx))?(?:{compression.SUFFIX})?\Z")
_APPLE_MAILBOX = (".mbox", ".imapmbox")
_PARENT_PREFIX = re.compile(r"\A(INBOX|\[.*\])\.")
_NUMBER = re.compile(r"([0-9]+)")


class Layout(Enum):
    MAILDIR = auto()
    MAILBOX = auto()  # a folder of some client: an mbox, or Apple Mail's or Thunderbird's files
    TAKEOUT = auto()  # an mbox whose messages name their own folders
    LOOSE = auto()  # any other files


class Folder(NamedTuple):
    """Several may have one name, as the directories of an Apple Mail folder do."""

    name: str  # with "/" between the levels; "" for the directory that was given
    layout: Layout
    paths: tuple[str, ...]  # a Maildir's directory, or else files
    is_nested: bool = False  # in a Maildir, or hidden


def find_folders(directory: str, *, is_account: bool = False) -> list[Folder]:
    """In the natural order of their names. A link to a folder does not make a second one.

    In what is known to be an account, a lone "new" is a Maildir that has lost its empty parts,
    unless there are mboxes beside it.
    """
    test = _is_maildir_or_remnant if is_account else is_maildir
    return list(_Walk(directory, test).enter(directory, ()))


def file_as_folder(path: str, parent: tuple[str, ...] = ()) -> Folder | None:
    """The folder that a file is, if it is an mbox."""
    head = head_of(path)
    if not is_mbox(head):
        return None
    name = _name((*parent, os.path.basename(path)))
    has_gmail_labels = takeout.filing(head.lstrip().partition(b"\n")[2]) is not None
    is_takeout = has_gmail_labels and role_of(name) is not Role.JUNK
    return Folder(name, Layout.TAKEOUT if is_takeout else Layout.MAILBOX, (path,))


def own_name(path: str) -> str:
    """The name that a file or directory has as a folder."""
    return _name((_decode_utf7(os.path.basename(os.path.abspath(path)).lstrip(".")),))


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort "2" before "10"."""
    pieces: list[Any] = _NUMBER.split(name)
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


class _Walk:
    def __init__(self, root: str, is_maildir: Callable[[str], bool]) -> None:
        self._is_maildir = is_maildir
        self._root = os.path.realpath(root)
        self._visited: set[str] = set()

    def enter(
        self, directory: str, levels: tuple[str, ...], *, is_nested: bool = False
    ) -> Iterator[Folder]:
        if not self._is_new(directory):
            return
        if os.path.isfile(directory.rstrip("/") + ".msf") and is_maildir(directory):
            # Thunderbird's kind, whose names hold no flags and whose index a move would break
            files = [entry.path for entry in _entries(os.path.join(directory, "cur"))]
            yield Folder(_name(levels), Layout.MAILBOX, tuple(files))
        elif is_nested or self._is_maildir(directory):
            yield from self._maildirs(directory, levels, is_nested=is_nested)
        else:
            yield from self._contents(directory, levels)

    def _is_new(self, directory: str) -> bool:
        real = os.path.realpath(directory)
        # What a link leads to in the tree is found under its real name.
        is_alias = os.path.islink(directory) and real.startswith(self._root + os.sep)
        if real in self._visited or is_alias:
            return False
        self._visited.add(real)
        return True

    def _maildirs(
        self, directory: str, levels: tuple[str, ...], *, is_nested: bool
    ) -> Iterator[Folder]:
        is_folder = _has_a_part(directory)
        if is_folder:
            yield Folder(_maildir_name(levels), Layout.MAILDIR, (directory,), is_nested)
        if os.access(directory, os.R_OK | os.X_OK):
            for entry in _entries(directory):
                if os.path.isdir(entry) and not (is_folder and entry.name in (*PARTS, "tmp")):
                    yield from self.enter(entry.path, (*levels, entry.name), is_nested=True)

    def _contents(self, directory: str, levels: tuple[str, ...]) -> Iterator[Folder]:
        entries = _entries(directory)
        names = {entry.name for entry in entries}
        is_mail = _mail_test(directory, names)
        in_apple_mailbox = any(part.endswith(_APPLE_MAILBOX) for part in directory.split(os.sep))
        is_thunderbird = any(name.endswith(".msf") for name in names)

        def is_loose(entry: os.DirEntry[str]) -> bool:
            is_message = in_apple_mailbox or _MESSAGE_NAME.fullmatch(entry.name)
            return bool(is_message) and f"{entry.name}.msf" not in names and entry.is_file()

        for entry in entries:
            if entry.name.startswith(".") and self._is_maildir(entry.path):
                yield from self.enter(entry.path, (*levels, entry.name), is_nested=True)
        for are_loose, run in groupby(filter(is_mail, entries), is_loose):
            if are_loose:
                layout = Layout.MAILBOX if in_apple_mailbox else Layout.LOOSE
                yield Folder(_name(levels), layout, tuple(entry.path for entry in run))
                continue
            for entry in run:
                if os.path.isdir(entry):
                    # The directories between an Apple mailbox and its messages are no folders.
                    is_level = not in_apple_mailbox or entry.name.endswith(_APPLE_MAILBOX)
                    yield from self.enter(entry.path, (*levels, entry.name) if is_level else levels)
                elif os.path.exists(entry) and not entry.is_file():
                    continue  # Pipes and sockets could block for ever. A broken link is an error.
                elif folder := file_as_folder(entry.path, levels):
                    yield folder
                elif f"{entry.name}.msf" in names:  # empty, or worth an error
                    yield Folder(_name((*levels, entry.name)), Layout.MAILBOX, (entry.path,))
                elif not is_thunderbird:
                    yield Folder(_name(levels), Layout.LOOSE, (entry.path,))


def _has_a_part(directory: str) -> bool:
    return any(os.path.isdir(os.path.join(directory, part)) for part in PARTS)


def _is_maildir_or_remnant(directory: str) -> bool:
    if is_maildir(directory):
        return True
    return _has_a_part(directory) and not any(
        entry.is_file() and is_mbox(head_of(entry.path)) for entry in _entries(directory)
    )


def _mail_test(directory: str, names: set[str]) -> Callable[[os.DirEntry[str]], bool]:
    """Which entries of a directory with these names can hold mail."""
    if "profiles.ini" in names:  # Thunderbird's profiles
        return lambda entry: entry.name == "Profiles" or _is_profile(entry.path)
    if _is_profile(directory):
        return lambda entry: entry.name in ("Mail", "ImapMail")
    skipped = set()
    if "Messages" in names:  # Apple Mail
        skipped.add("Attachments")
    if "Local Folders" in names:  # Thunderbird's news feeds are no mail
        skipped.add("Feeds")
    return lambda entry: entry.name not in skipped and not _BOOKKEEPING.fullmatch(entry.name)


def _is_profile(directory: str) -> bool:
    signs = ("prefs.js", "ImapMail", "Mail/Local Folders")
    return any(os.path.exists(os.path.join(directory, sign)) for sign in signs)


def _entries(directory: str) -> list[os.DirEntry[str]]:
    with errors_naming(directory), os.scandir(directory) as entries:
        return sorted(entries, key=lambda entry: natural_order(entry.name))


def _name(levels: tuple[str, ...]) -> str:
    names = (_PARENT_PREFIX.sub(r"\1/", _SUFFIXES.sub("", level, 1)) for level in levels)
    return "/".join(map(_decode_utf7, names))


def _maildir_name(levels: tuple[str, ...]) -> str:
    """Dots separate levels, in ".Lists.Work" of Maildir++ as in "INBOX.Junk" of OfflineIMAP."""
    return "/".join(_decode_utf7(name) for level in levels for name in level.split(".") if name)


def _decode_utf7(name: str) -> str:
    """IMAP's modified UTF-7, which servers also use on disk. Other names pass unchanged."""

    def decode(run: re.Match[str]) -> str:
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&"

    try:
        return re.sub(r"&([A-Za-z0-9+,]*)-", decode, name)
    except UnicodeError:
        return name
