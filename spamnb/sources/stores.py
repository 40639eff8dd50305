"""Mail on disk as a `Source`: a Maildir, a client's folders, an mbox or a Takeout export."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from spamnb.errors import InputError, MissingInputError, SpamnbError
from spamnb.sources import takeout
from spamnb.sources.accounts import account_folders
from spamnb.sources.files import shown
from spamnb.sources.folders import INBOX, Role, role_of
from spamnb.sources.maildir import Maildir
from spamnb.sources.mailfile import MailFile
from spamnb.sources.refusals import EncryptedError
from spamnb.sources.source import Copy, Source
from spamnb.sources.tree import Layout


def open_store(path: str) -> Source:
    return LocalStore(path)


class LocalStore:
    def __init__(self, path: str) -> None:
        self.name = os.path.realpath(path)
        self.notes: list[str] = []  # on what the last `folders` left out
        self._maildirs: dict[str, Maildir] = {}  # by folder
        self._files: dict[str, list[MailFile]] = {}  # by folder
        self._known: dict[str, MailFile] = {}  # by path, with their listings from earlier passes
        self._holders: dict[tuple[str, str], MailFile] = {}  # by a copy's folder and name

    def folders(self) -> dict[str, list[str]]:
        self._maildirs, self._files, self.notes = {}, defaultdict(list), []
        known, self._known = self._known, {}
        for folder in account_folders(self.name, self.notes.append):
            if folder.layout is Layout.MAILDIR:
                self._maildirs[folder.name] = Maildir(folder.paths[0])
                continue
            is_takeout = folder.layout is Layout.TAKEOUT
            for path in folder.paths:
                file = known.get(path) or MailFile(path, folder.name, is_takeout=is_takeout)
                self._known[path] = file
                names = {each.folder for each in file.listing()} if is_takeout else {folder.name}
                for name in sorted(names):
                    self._files[name].append(file)
        folders: dict[str, list[str]] = {name: [] for name in self._maildirs}
        folders |= {name: ["\\Inbox"] if _is_an_inbox(name) else [] for name in self._files}
        if takeout.UNKNOWN in folders:
            note = f"{shown(self.name)}: {takeout.WHY_UNKNOWN}"
            if not any(role_of(name).votes for name in folders):
                raise InputError(note)
            self.notes.append(note)
        return folders

    def copies(self, folder: str, role: Role) -> list[Copy]:
        maildir = self._maildirs.get(folder)
        copies = list(maildir.copies(folder, role)) if maildir else []
        for file in self._files.get(folder, []):
            for listed in file.listing():
                key = folder, listed.name
                if listed.folder == folder and self._holders.setdefault(key, file) is file:
                    copies.append(listed.as_copy(role))
        return copies

    def read(self, copies: Sequence[Copy]) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
        """Copies that follow each other in one mbox are read in one pass, in its order."""
        for file, run in groupby(copies, lambda copy: self._holders.get((copy.folder, copy.name))):
            if file:
                yield from _read_file(file, run)
            else:
                yield from self._read_maildirs(run)

    def _read_maildirs(self, copies: Iterator[Copy]) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
        for copy in copies:
            try:
                maildir = self._maildirs.get(copy.folder)
                if maildir and (found := maildir.read(copy.name)):
                    yield copy, found[1]
            except EncryptedError:
                raise
            except SpamnbError as error:
                yield copy, error

    def check_can_move(self) -> None:
        if not self._maildirs:
            raise InputError(
                f"{shown(self.name)} is no Maildir, and only its own program can safely change it; "
                "leave out --move-spam, or give the IMAP account"
            )

    def move(self, copy: Copy, folder: str) -> bool:
        if (copy.folder, copy.name) in self._holders or folder not in self._maildirs:
            raise MissingInputError(
                f"cannot move mail from {copy.folder} to {folder}: not Maildirs"
            )
        return self._maildirs[copy.folder].move(copy.name, self._maildirs[folder])

    def close(self) -> None:
        self._holders.clear()


def _is_an_inbox(folder: str) -> bool:
    """A mail client has one for each account, inside a folder that is named for the account."""
    return folder.upper().endswith(f"/{INBOX}") and role_of(folder) is Role.ARCHIVE


def _read_file(
    file: MailFile, copies: Iterator[Copy]
) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
    wanted = {copy.name: copy for copy in copies}
    try:
        for name, message in file.messages():
            if name in wanted:
                yield wanted.pop(name), message
            if not wanted:
                break
    except SpamnbError as error:
        if os.path.lexists(file.path):
            yield next(iter(wanted.values())), error
