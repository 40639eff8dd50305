"""Start real servers for a test, and stop them afterwards."""

import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support import HANG_SECONDS, SAMPLE, SPAMNB, run_spamnb

HAM = (SAMPLE / "new" / "ham-patch.eml").read_bytes()
SPAM = (SAMPLE / "new" / "spam-prize.eml").read_bytes()


def train_on_sample(db):
    for label in ("ham", "spam"):
        result = run_spamnb("train", "--db", db, f"--{label}", SAMPLE / f"{label}.mbox")
        assert result.returncode == 0, result.stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what="the condition"):
    """Return the condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + HANG_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


@contextmanager
def running(command, **options):
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(HANG_SECONDS)
        finally:
            process.kill()


@contextmanager
def serving(db, log, *arguments, **options):
    """`spamnb serve`, listening, with its stderr in the file `log`."""
    command = [SPAMNB, "serve", "--db", db, *map(str, arguments)]
    with open(log, "wb") as stderr, running(command, stderr=stderr, **options) as server:
        wait_until(lambda: b"serving on" in log.read_bytes() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield server
