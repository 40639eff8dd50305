"""Keep the worker processes running until a signal stops the server."""

import os
import resource
import signal
import stat
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from spamnb import limits
from spamnb.errors import cause, complain
from spamnb.server.protocols import Protocols
from spamnb.server.recorder import Recorder
from spamnb.server.resident import ResidentModel
from spamnb.server.worker import Worker

if TYPE_CHECKING:  # it needs an optional library
    from spamnb.server.metrics import Metrics

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD}
# Keeps a worker that dies at once from being replaced in a tight loop.
_RESTART_PAUSE_SECONDS = 0.2
# Open files that a worker needs for other things than connections.
_SPARE_FILES = 40


def supervise(protocols: Protocols, workers: int, metrics: Metrics | None) -> None:
    capacity = _connection_capacity()
    _never_wait_for_stderr()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    lifeline, lifeline_end = os.pipe()

    def work(place: int) -> None:
        if metrics:
            metrics.listener.close()
        recorder = Recorder(metrics.counters[place] if metrics else None)
        model = ResidentModel(protocols.access.db)
        Worker(model, recorder, protocols.openers(model.filter), lifeline, capacity).run()

    jobs: list[Callable[[], None]] = [partial(work, place) for place in range(workers)]
    if metrics:
        jobs.append(partial(metrics.serve, lifeline))
    pids = [_start(job, lifeline_end) for job in jobs]
    # There is nothing to reload on SIGHUP: workers follow the model by themselves.
    while signal.sigwait(_SIGNALS) not in (signal.SIGTERM, signal.SIGINT):
        for place, pid in enumerate(pids):
            if os.waitpid(pid, os.WNOHANG)[0]:
                complain(f"worker {pid} died; starting another")
                if metrics and place < workers:
                    metrics.counters[place].add("worker_deaths")
                time.sleep(_RESTART_PAUSE_SECONDS)
                pids[place] = _start(jobs[place], lifeline_end)
    if metrics:
        metrics.listener.close()
    os.close(lifeline_end)
    for listener in protocols.listeners():
        listener.close()
    for pid in pids:
        os.waitpid(pid, 0)


def _start(job: Callable[[], None], lifeline_end: int) -> int:
    if pid := os.fork():
        return pid
    try:
        os.close(lifeline_end)
        job()
    except Exception as error:
        complain(cause(error))
    finally:
        os._exit(0)


def _connection_capacity() -> int:
    """How many clients a worker can serve, with as many files left over to refuse others."""
    needed = 2 * limits.SERVER_CONNECTIONS + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = needed if hard < 0 else min(needed, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max((allowed - _SPARE_FILES) // 2, 1)


def _never_wait_for_stderr() -> None:
    """Drop log lines when their reader has stalled, so that the mail goes on."""
    mode = os.fstat(2).st_mode
    if stat.S_ISREG(mode):
        return
    try:
        # Opened anew, it stays blocking for the other programs that share it.
        own = os.open("/proc/self/fd/2", os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        if not stat.S_ISCHR(mode):  # a non-blocking terminal would upset its shell
            os.set_blocking(2, False)
    else:
        os.dup2(own, 2)
        os.close(own)
