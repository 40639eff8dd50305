"""An IMAP account as a source of mail."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import Any

from imapclient import IMAPClient

from spamnb.errors import InputError, MissingInputError, SpamnbError, TemporaryError
from spamnb.sources.folders import Role
from spamnb.sources.imap.account import Account, TokenCommand, UnsuitableServerError
from spamnb.sources.imap.connection import Connection, DeclinedError, DroppedError
from spamnb.sources.imap.listing import DELETED, SEEN, UIDS_PER_COMMAND, Entry
from spamnb.sources.imap.lookout import Lookout
from spamnb.sources.imap.survey import Survey
from spamnb.sources.keywords import keyword_label
from spamnb.sources.mbox import check_size
from spamnb.sources.source import Copy

_BYTES_PER_COMMAND = 8 << 20
_keyword_label = cache(keyword_label)  # an account has few different sets of flags


class NotMovedError(MissingInputError):
    """The message is certainly where it was, so a later pass may try again."""

    status = os.EX_TEMPFAIL


class Imap:
    """A copy's name is "UIDVALIDITY.UID", so after a change of UIDVALIDITY all is read again."""

    def __init__(
        self, account: Account, secret: str | TokenCommand, ca_file: str | None = None
    ) -> None:
        self.name = account.name
        self.notes: list[str] = []
        self._connection = Connection(account, secret, ca_file)
        self._survey = Survey(self._connection)
        self._lookout = Lookout(self._connection, None)
        self._entries: dict[str, dict[int, Entry]] = {}
        # Each may cost a login, so they are not tried again while the account stays the same.
        self._unreadable: dict[Copy, SpamnbError] = {}
        self._is_watched = False

    def folders(self) -> dict[str, list[str]]:
        self._lookout = Lookout(
            self._connection, None
        )  # so that it stays quiet if the refresh fails
        if self._survey.refresh():
            self._entries.clear()
            self._unreadable.clear()
        self._lookout = Lookout(self._connection, self._survey.next_inbox_uid())
        return self._survey.flags

    def copies(self, folder: str, role: Role) -> list[Copy]:
        validity, self._entries[folder] = self._survey.entries(folder, role)
        return [
            Copy(folder, role, f"{validity}.{uid}", SEEN in flags, _keyword_label(flags), arrived)
            for uid, (flags, arrived, _) in self._entries[folder].items()
            if DELETED not in flags
        ]

    def read(self, copies: Sequence[Copy]) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
        """Throttling part-way is one message's error, so that what was downloaded is learned."""
        has_begun = False
        try:
            for result in self._read(copies):
                has_begun = True
                yield result
        except TemporaryError as error:
            if not has_begun:
                raise
            yield copies[-1], error

    def _read(self, copies: Sequence[Copy]) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
        for folder, in_folder in groupby(copies, key=lambda copy: copy.folder):
            group: list[Copy] = []
            group_size = 0
            for copy in in_folder:
                size = 0 if copy.role is Role.SENT else self._entries[folder][_uid(copy)].size
                try:
                    check_size(size)
                except InputError as error:
                    self._unreadable[copy] = error
                if copy in self._unreadable:
                    yield copy, self._unreadable[copy]
                    continue
                group.append(copy)
                group_size += size
                if group_size >= _BYTES_PER_COMMAND or len(group) == UIDS_PER_COMMAND:
                    yield from self._fetch(group)
                    group, group_size = [], 0
            if group:
                yield from self._fetch(group)

    def _fetch(
        self, copies: list[Copy], attempts: int = 2
    ) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
        section = "[HEADER]" if copies[0].role is Role.SENT else "[]"

        def fetch(client: IMAPClient) -> Any:
            self._select(client, copies[0])
            return client.fetch(list(map(_uid, copies)), [f"BODY.PEEK{section}"])

        try:
            fetched = self._connection.call(fetch, attempts)
        except (MissingInputError, DroppedError) as error:
            # Dovecot hangs up on a message that it cannot read. Taking them singly finds which.
            if len(copies) == 1:
                self._unreadable[copies[0]] = error
                yield copies[0], error
            else:
                for copy in copies:
                    yield from self._fetch([copy], attempts=1)
            return
        for copy in copies:
            if (message := fetched.get(_uid(copy), {}).get(f"BODY{section}".encode())) is not None:
                yield copy, message

    def check_can_move(self) -> None:
        if {b"MOVE", b"UIDPLUS"}.isdisjoint(self._connection.call(IMAPClient.capabilities)):
            raise UnsuitableServerError(
                "the server has neither MOVE nor UIDPLUS, so a move could expunge other mail"
            )

    def move(self, copy: Copy, folder: str) -> bool:
        uid, target = _uid(copy), self._survey.mailboxes[folder]

        def is_untouched(client: IMAPClient) -> bool:
            self._select(client, copy, readonly=False)
            return bool(client.search(["UID", uid, "UNSEEN", "UNDELETED"]))

        def move(client: IMAPClient) -> None:
            if client.has_capability("MOVE"):
                client.move([uid], target)
            else:
                client.copy([uid], target)
                client.add_flags([uid], ["\\Deleted"], silent=True)
                client.uid_expunge([uid])

        try:
            if not self._connection.call(is_untouched):
                return False
        except SpamnbError as error:
            raise NotMovedError(str(error)) from error
        try:
            self._connection.call(move, attempts=1)  # a second COPY would make a duplicate
        except DeclinedError as error:
            raise NotMovedError(str(error)) from error
        return True

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Keep the connection and the listings from one pass to the next."""
        self._is_watched = True
        try:
            yield
        finally:
            self._is_watched = False
            self.close()

    def has_new_mail(self) -> bool:
        return self._lookout.has_new_mail()

    def close(self) -> None:
        if not self._is_watched:
            self._connection.close()
            self._survey = Survey(self._connection)

    def _select(self, client: IMAPClient, copy: Copy, *, readonly: bool = True) -> None:
        mailbox, validity = self._survey.mailboxes[copy.folder], int(copy.name.partition(".")[0])
        self._connection.select(client, mailbox, validity, readonly=readonly)


def _uid(copy: Copy) -> int:
    return int(copy.name.partition(".")[2])
