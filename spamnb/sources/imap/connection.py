"""An IMAP connection that is secured before the password is sent, and reopened when it drops."""

import imaplib
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from imapclient import IMAPClient, exceptions

from spamnb.errors import MissingInputError, SpamnbError, TemporaryError
from spamnb.limits import IMAP_LINE_BYTES
from spamnb.sources.imap.account import Account, TokenCommand, UnsuitableServerError
from spamnb.sources.imap.backoff import Backoff, is_throttling
from spamnb.sources.imap.login import log_in

_TIMEOUT_SECONDS = 60
_DROPPED = (OSError, exceptions.IMAPClientAbortError)
# After this many hang-ups in a row, a server that gives no reason is taken to be throttling.
_DROPS_IN_A_ROW = 6
# One that blames itself may have lost a run of messages, so the rest are tried, at this pace.
_RELOGIN_SECONDS = 2
_OWN_FAULT = ("Internal error", "[SERVERBUG]", "[CORRUPTION]")

# imaplib has no setting for this.
vars(imaplib)["_MAXLINE"] = IMAP_LINE_BYTES


class DroppedError(TemporaryError):
    """The server can be reached, but hung up on a command."""


class DeclinedError(TemporaryError):
    """The server asked for a pause, and did not carry out the command."""


class Connection:
    def __init__(self, account: Account, secret: str | TokenCommand, ca_file: str | None) -> None:
        self._account, self._secret = account, secret
        # A server on this machine rarely has a certificate for the name localhost.
        self._needs_starttls = not account.is_imaps and (bool(ca_file) or not account.is_loopback)
        try:
            self._trust = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise MissingInputError(f"{ca_file}: {error.strerror}") from error
        self._client: IMAPClient | None = None
        self._open_mailbox: str | None = None  # the one that the server has selected
        self._selected: tuple[str, int, bool] | None = None  # the same, while it is fit for use
        self._backoff = Backoff()
        self._drops = 0  # since a command last worked
        self.idling: IMAPClient | None = None  # the client, while it is in IDLE

    def call[T](self, command: Callable[[IMAPClient], T], attempts: int = 3) -> T:
        """Run a command. A refusal is a `MissingInputError`, and throttling a `TemporaryError`."""
        while True:
            client = self._client or self._open()
            try:
                if self.idling:
                    self.idling = None
                    client.idle_done()
                result = command(client)
            except _DROPPED as error:
                self._note_drop(str(error))
                attempts -= 1
                if not attempts:
                    raise DroppedError(f"{self._account.name}: connection lost: {error}") from error
            except exceptions.IMAPClientError as error:
                if is_throttling(str(error)):
                    raise self._back_off(DeclinedError(self._throttled(str(error)))) from error
                raise MissingInputError(str(error)) from error
            else:
                self._drops = 0
                return result

    def select(
        self, client: IMAPClient, mailbox: str, validity: int, *, readonly: bool = True
    ) -> None:
        """Select a mailbox unless it is selected, and make sure that its UIDs still hold."""
        wanted = mailbox, validity, readonly
        if self._selected != wanted:
            if self._select(client, mailbox, readonly)[b"UIDVALIDITY"] != validity:
                raise TemporaryError(f"{mailbox} was renumbered while it was read; run again")
            self._selected = wanted

    def status(self, client: IMAPClient, mailbox: str, items: list[bytes]) -> dict[bytes, int]:
        self._selected = None  # what follows must not use a view that is older than this answer
        if mailbox == self._open_mailbox:  # for which the answer would be out of date
            self._open_mailbox = None
            _unselect(client)
        return dict(client.folder_status(mailbox, items))

    def idle(self, client: IMAPClient, mailbox: str, next_uid: int) -> bool:
        """Go into IDLE until the next call. False means that mail has come since `next_uid`."""
        if self._select(client, mailbox, readonly=True).get(b"UIDNEXT", 0) > next_uid:
            return False
        client.idle()
        self.idling = client
        return True

    def _select(self, client: IMAPClient, mailbox: str, readonly: bool) -> dict[bytes, Any]:
        self._selected = self._open_mailbox = None
        state = dict(client.select_folder(mailbox, readonly))
        self._open_mailbox = mailbox
        return state

    def close(self) -> None:
        # Never CLOSE, which expunges. Nor LOGOUT, which would wait for a server that hangs.
        if self._client:
            with suppress(OSError):
                self._client.shutdown()
        self._client = self._open_mailbox = self._selected = self.idling = None

    def _note_drop(self, reason: str) -> None:
        self.close()
        self._drops += 1
        is_explained = any(words in reason for words in _OWN_FAULT)
        if is_throttling(reason) or (self._drops >= _DROPS_IN_A_ROW and not is_explained):
            raise self._back_off(TemporaryError(self._throttled(reason)))
        if self._drops >= _DROPS_IN_A_ROW:
            time.sleep(_RELOGIN_SECONDS)

    def _throttled(self, reason: str) -> str:
        return f"{self._account.name}: the server takes no more requests for now: {reason}"

    def _back_off(self, error: SpamnbError) -> SpamnbError:
        self.close()
        self._drops = 0
        self._backoff.begin(error)
        return error

    def _open(self) -> IMAPClient:
        self._backoff.check()
        account, secret = self._account, self._secret
        try:
            # A token lasts about an hour, so each login asks for the current one.
            proof = secret if isinstance(secret, str) else secret.run()
            client = self._connect()
            log_in(client, account, proof, is_token=not isinstance(secret, str))
        except SpamnbError as error:
            self._back_off(error)
            raise
        except (OSError, exceptions.IMAPClientError) as error:
            self.close()
            outage = TemporaryError(f"cannot connect to {account.name}: {error}")
            raise self._back_off(outage) if is_throttling(str(error)) else outage from error
        return client

    def _connect(self) -> IMAPClient:
        account = self._account
        try:
            self._client = client = IMAPClient(
                account.host,
                account.port,
                ssl=account.is_imaps,
                ssl_context=self._trust,
                timeout=_TIMEOUT_SECONDS,
            )
            client.normalise_times = False
            # IMAPClient writes a SEARCH in two pieces, and the second would wait for an ACK.
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._needs_starttls:
                if not client.has_capability("STARTTLS"):
                    raise UnsuitableServerError(f"{account.host} offers no STARTTLS; try imaps://")
                client.starttls(self._trust)
        except ssl.SSLCertVerificationError as error:
            raise UnsuitableServerError(
                f"cannot trust the certificate of {account.host}: {error.verify_message}; "
                "name its issuer with --ca-file"
            ) from error
        return client


def _unselect(client: IMAPClient) -> None:
    if client.has_capability("UNSELECT"):
        client.unselect_folder()
        return
    try:  # an EXAMINE that fails does the same, and unlike CLOSE it cannot expunge
        client.select_folder("spamnb-no-such-folder", readonly=True)
    except exceptions.IMAPClientError as error:
        if isinstance(error, _DROPPED) or is_throttling(str(error)):
            raise
