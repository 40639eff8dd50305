"""One client's socket, with its deadline and what is still to be sent."""

import socket
import struct
import time
from contextlib import suppress

from spamnb import limits
from spamnb.server.protocol import RequestReader

# How long a refused client may go on sending. Closing at once could cost it our reply.
_LINGER_SECONDS = 2
READ_BYTES = 1 << 18


class Connection:
    __slots__ = ("deadline", "held", "opened", "outgoing", "reader", "socket", "watched")

    def __init__(self, accepted: socket.socket) -> None:
        accepted.setblocking(False)
        self.socket = accepted
        self.reader: RequestReader | None = RequestReader()
        self.opened = time.monotonic()
        self.deadline = self.opened + limits.SERVER_IDLE_SECONDS
        self.held = 0  # bytes in memory on its behalf
        self.outgoing = memoryview(b"")
        self.watched = False

    def extend(self) -> None:
        idle_limit = time.monotonic() + limits.SERVER_IDLE_SECONDS
        self.deadline = min(idle_limit, self.opened + limits.SERVER_REQUEST_SECONDS)

    def send_some(self) -> bool:
        """Send what the socket takes now. Return whether there is more to send."""
        try:
            self.outgoing = self.outgoing[self.socket.send(self.outgoing) :]
        except BlockingIOError:
            pass
        except OSError:
            return False
        return bool(self.outgoing)

    def refuse(self, reply: bytes) -> None:
        self.reader, self.held = None, 0
        self.deadline = time.monotonic() + _LINGER_SECONDS
        with suppress(OSError):
            self.socket.send(reply)
            self.socket.shutdown(socket.SHUT_WR)

    def discard_some(self) -> bool:
        """Drop what a refused client has sent. Return whether it may send more."""
        try:
            return bool(self.socket.recv(READ_BYTES))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def uid(self) -> int | None:
        """The client's account: None over TCP, and -1 where the system does not tell."""
        if self.socket.family != socket.AF_UNIX:
            return None
        if not hasattr(socket, "SO_PEERCRED"):
            return -1
        credentials = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("iII", credentials)[1])
