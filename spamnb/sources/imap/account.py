"""Where an IMAP account is, and how to get its password or token."""

import ipaddress
import os
import subprocess
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from spamnb.errors import SpamnbError

PASSWORD_VARIABLE = "SPAMNB_IMAP_PASSWORD"
_PORTS = {"imap": 143, "imaps": 993}
_PASSWORD_ADVICE = f"set {PASSWORD_VARIABLE}, or give --password-command or --token-command"


class SetupError(SpamnbError):
    status = os.EX_USAGE


class LoginError(SpamnbError):
    status = os.EX_NOPERM


class UnsuitableServerError(SpamnbError):
    """The server cannot be trusted or lacks something, and trying again will not help."""

    status = os.EX_UNAVAILABLE


class Account(NamedTuple):
    user: str
    host: str
    port: int
    is_imaps: bool

    @property
    def name(self) -> str:
        # Without the usual ports, so that a change from imap:// to imaps:// keeps the progress.
        port = "" if self.port in _PORTS.values() else f":{self.port}"
        return f"{quote(self.user, safe='@')}@{self.host}{port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def parse_url(url: str) -> Account:
    """No error shows the URL, since it may hold a password."""
    malformed = SetupError("write the account as imaps://USER@HOST[:PORT], with no folder")
    if ":" in url.partition("://")[2].rpartition("@")[0]:
        raise SetupError(f"other users can see a password in the URL; {_PASSWORD_ADVICE}")
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
    except ValueError, KeyError:
        raise malformed from None
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if has_more or parts.scheme not in _PORTS or not parts.username or not parts.hostname:
        raise malformed
    return Account(unquote(parts.username), parts.hostname, port, parts.scheme == "imaps")


class TokenCommand(NamedTuple):
    """A shell command that prints an OAuth access token."""

    command: str

    def run(self) -> str:
        if token := _first_line(_output(self.command, "token")).strip():
            return token
        raise LoginError("the token command printed no token")


def find_secret(password_command: str | None, token_command: str | None) -> str | TokenCommand:
    if token_command is not None:
        if password_command is not None:
            raise SetupError("give --password-command or --token-command, not both")
        return TokenCommand(token_command)
    if password_command is None:
        password = _first_line(os.environ.get(PASSWORD_VARIABLE, ""))
    else:
        password = _first_line(_output(password_command, "password"))
    if not password:
        raise SetupError(f"there is no password; {_PASSWORD_ADVICE}")
    return password


def _output(command: str, what: str) -> str:
    result = subprocess.run(command, shell=True, stdout=subprocess.PIPE)
    if result.returncode:
        raise LoginError(f"the {what} command failed with status {result.returncode}")
    return result.stdout.decode(errors="replace")


def _first_line(text: str) -> str:
    return text.partition("\n")[0].removesuffix("\r")
