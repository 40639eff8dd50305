"""Keep the worker processes running until a signal stops the server."""

import os
import resource
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from spamnb import limits
from spamnb.errors import SpamnbError, cause, complain
from spamnb.server.service import Service
from spamnb.server.worker import Worker

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD}
# Keeps a worker that dies at once from being replaced in a tight loop.
_RESTART_PAUSE_SECONDS = 0.2


def supervise(new_service: Callable[[], Service], listeners: list[socket.socket], n: int) -> None:
    _allow_open_files(2 * limits.SERVER_CONNECTIONS + 100)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    lifeline, lifeline_end = os.pipe()

    def start_worker() -> int:
        if pid := os.fork():
            return pid
        try:
            os.close(lifeline_end)
            service = new_service()
            with suppress(SpamnbError):  # each request reports it, until the model is mended
                service.warm_up()
            Worker(service, listeners, lifeline).run()
        except Exception as error:
            complain(cause(error))
        finally:
            os._exit(0)

    workers = {start_worker() for _ in range(n)}
    # There is nothing to reload on SIGHUP: workers follow the model by themselves.
    while signal.sigwait(_SIGNALS) not in (signal.SIGTERM, signal.SIGINT):
        for pid in [pid for pid in workers if os.waitpid(pid, os.WNOHANG)[0]]:
            complain(f"worker {pid} died; starting another")
            time.sleep(_RESTART_PAUSE_SECONDS)
            workers ^= {pid, start_worker()}
    os.close(lifeline_end)
    for listener in listeners:
        listener.close()
    for pid in workers:
        os.waitpid(pid, 0)


def _allow_open_files(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < needed:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard)
        )
