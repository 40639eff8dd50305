"""A load client for the spamd protocol: many connections from one process, one for each request.

It uses `selectors` directly, so that the server is the bottleneck and not the client.
"""

import math
import selectors
import socket
import struct
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

PATIENCE_SECONDS = 30

Address = Path | tuple[str, int]  # a Unix socket, or an IPv4 host and port


def request(verb: str, message: bytes, *headers: str, user: str | None = None) -> bytes:
    lines = [f"{verb} SPAMC/1.5", f"Content-length: {len(message)}", *headers]
    if user is not None:
        lines.append(f"User: {user}")
    return "\r\n".join([*lines, "", ""]).encode() + message


def lesson(label: str, message: bytes, *, user: str | None = None) -> bytes:
    return request("TELL", message, f"Message-class: {label}", "Set: local", user=user)


def is_success(reply: bytes) -> bool:
    status, _, rest = reply.partition(b"\r\n")
    return status.endswith(b" 0 EX_OK") and (rest == b"\r\n" or b"\r\n\r\n" in rest)


@dataclass
class Result:
    seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)  # of the successes, in seconds
    failures: Counter[str] = field(default_factory=Counter)  # by cause
    replies: list[bytes] = field(default_factory=list)  # in the order of the requests, if kept

    def percentile(self, percent: float) -> float:
        rank = max(math.ceil(len(self.latencies) * percent / 100), 1)
        return sorted(self.latencies)[rank - 1] if self.latencies else math.nan


@dataclass(slots=True)
class _Exchange:
    number: int
    unsent: memoryview
    started: float
    reply: bytes = b""


def send(
    address: Address,
    requests: Iterable[bytes],
    clients: int = 1,
    *,
    accept: Callable[[bytes], bool] = is_success,
    keep_replies: bool = False,
) -> Result:
    """Send each request once, `clients` at a time. Nothing is retried.

    It gives up, leaving the rest unsent, if the server is silent for PATIENCE_SECONDS.
    """
    result = Result()
    waiting = enumerate(requests)
    selector = selectors.DefaultSelector()

    def start_next() -> None:
        for number, data in waiting:
            exchange = _Exchange(number, memoryview(data), time.perf_counter())
            if keep_replies:
                result.replies.append(b"")
            try:
                connection = _connect(address)
            except OSError as error:
                result.failures[type(error).__name__] += 1
                if isinstance(error, BlockingIOError):  # the wait for the backlog ran out
                    return
                continue
            selector.register(connection, selectors.EVENT_WRITE, exchange)
            advance(connection, exchange)
            return

    def advance(connection: socket.socket, exchange: _Exchange) -> bool:
        """Write or read what can be. Return whether the exchange is over."""
        try:
            if exchange.unsent:
                exchange.unsent = exchange.unsent[connection.send(exchange.unsent) :]
                if not exchange.unsent:
                    selector.modify(connection, selectors.EVENT_READ, exchange)
                return False
            while data := connection.recv(1 << 16):
                exchange.reply += data
        except BlockingIOError:
            return False
        except OSError:
            pass  # it counts as a failure unless a good reply came first
        return True

    def finish(connection: socket.socket, exchange: _Exchange) -> None:
        selector.unregister(connection)
        connection.close()
        if keep_replies:
            result.replies[exchange.number] = exchange.reply
        if not exchange.unsent and accept(exchange.reply):
            result.latencies.append(time.perf_counter() - exchange.started)
        else:
            status = exchange.reply.partition(b"\r\n")[0].decode(errors="replace")
            result.failures[status or "no reply"] += 1

    with selector:
        start = time.perf_counter()
        for _ in range(clients):
            start_next()
        while selector.get_map() and (ready := selector.select(PATIENCE_SECONDS)):
            for key, _ in ready:
                if advance(key.fileobj, key.data):
                    finish(key.fileobj, key.data)
                    start_next()
        for key in list(selector.get_map().values()):
            key.fileobj.close()
            result.failures["timed out"] += 1
        result.seconds = time.perf_counter() - start
    return result


def _connect(address: Address) -> socket.socket:
    is_unix = isinstance(address, Path)
    connection = socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET)
    try:
        # Only a blocking connect waits for room in a Unix socket's backlog, as real clients do.
        patience = struct.pack("ll", PATIENCE_SECONDS, 0)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, patience)
        connection.connect(str(address) if is_unix else address)
    except OSError:
        connection.close()
        raise
    connection.setblocking(False)
    return connection
