"""Ask a running server for a verdict. Every mail pipe starts this, so it imports little."""

import _socket
import os

from spamnb import limits
from spamnb.store.location import data_folder, display_name, is_url

# After this long without progress, it is quicker to do the work without the server.
_PATIENCE_SECONDS = 2.0
_MAX_ADDRESS_BYTES = 100


def socket_path(db: str) -> str:
    """Where a server for this model always listens."""
    if not is_url(db):
        return os.path.realpath(db) + ".sock"
    import zlib

    # Two URLs that differ only in what is not shown may still be two models.
    account = db.partition("://")[2].partition(":")[0]
    name = zlib.crc32(
        f"{account} {display_name(db)} {db.partition('?')[2]}".encode(errors="replace")
    )
    return os.path.join(data_folder(), f"postgresql-{name:08x}.sock")


class ShortAddress:
    """A name for a Unix socket that fits in an address, however deep its folder lies."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._folder: int | None = None

    def __enter__(self) -> str:
        if len(os.fsencode(self._path)) <= _MAX_ADDRESS_BYTES:
            return self._path
        folder, name = os.path.split(self._path)
        self._folder = os.open(folder or ".", getattr(os, "O_PATH", os.O_RDONLY))
        return f"/proc/self/fd/{self._folder}/{name}"

    def __exit__(self, *exception: object) -> None:
        if self._folder is not None:
            os.close(self._folder)


def ask(db: str, message: bytes, user: str | None = None) -> tuple[str, float] | None:
    """The X-Spamnb value and the points, or None if no server gives them."""
    if len(message) > limits.SERVER_MESSAGE_BYTES:
        return None
    if user is not None and not (user.isprintable() and user == user.strip()):
        return None  # it would not arrive as it is
    head = f"CHECK SPAMC/1.5\r\nContent-length: {len(message)}\r\nWant: X-Spamnb\r\n"
    head += f"User: {user}\r\n\r\n" if user else "\r\n"
    try:
        path = socket_path(db)
        # In a shared folder, anyone could make a socket of that name and read the mail.
        owner = os.lstat(path).st_uid
        if owner not in (0, os.geteuid()) and owner != os.stat(db).st_uid:
            return None
        status, spam, ours, *rest = _exchange(path, head.encode(), message).decode().split("\r\n")
        if status == "SPAMD/1.1 0 EX_OK" and ours.startswith("X-Spamnb: ") and rest == ["", ""]:
            return ours.removeprefix("X-Spamnb: "), float(spam.split()[3])
    except OSError, ValueError, IndexError:
        pass
    return None


def _exchange(path: str, *pieces: bytes) -> bytes:
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_PATIENCE_SECONDS)
        with ShortAddress(path) as address:
            connection.connect(address)
        connection.sendall(b"".join(pieces))
        answer = b""
        while len(answer) < 1000 and (more := connection.recv(1000)):
            answer += more
        return answer
    finally:
        connection.close()
