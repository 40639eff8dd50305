"""When a pass may run: one at a time, and again and again if it is watching."""

import fcntl
import hashlib
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from spamnb.errors import SpamnbError, TemporaryError, complain


@contextmanager
def alone(*job: str) -> Iterator[None]:
    """Refuse to run beside the same job. The kernel frees the lock however a process ends."""
    name = hashlib.sha256(ascii(job).encode()).hexdigest()[:24]
    path = os.path.join(tempfile.gettempdir(), f"spamnb-sync-{os.geteuid()}-{name}.lock")
    lock = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TemporaryError("another sync of this mail is still running") from None
        yield
    finally:
        os.close(lock)


def watch(one_pass: Callable[[], list[SpamnbError]], seconds: float) -> None:
    """Repeat until SIGTERM or SIGINT. A problem that lasts is reported once."""
    # A pass can be cut short anywhere, so there is no need to wait for its end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    reported: list[str] = []
    has_worked = False
    with suppress(KeyboardInterrupt):
        while True:
            try:
                problems = one_pass()
                has_worked = True
            except SpamnbError as error:
                # At the start it is a mistake in the setup; later it is an outage.
                if not (has_worked or isinstance(error, TemporaryError)):
                    raise
                problems = [error]
            for problem in problems:
                if str(problem) not in reported:
                    complain(problem)
            reported = list(map(str, problems))
            time.sleep(seconds)
