"""Map a function over a stream in forked processes, keeping order and bounding memory.

`concurrent.futures` does this too, but its imports and threads cost a third of what a second
core gains on a mailbox of a few thousand messages.
"""

import fcntl
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TypeVar

from spamnb.errors import TemporaryError

Job = TypeVar("Job")
Result = TypeVar("Result")

# A shorter stream is done before workers would have started.
_MIN_JOBS = 4


def ordered_map(work: Callable[[Job], Result], jobs: Iterable[Job], n: int) -> Iterator[Result]:
    jobs = iter(jobs)
    first = list(islice(jobs, _MIN_JOBS if n > 1 else 0))
    if len(first) < _MIN_JOBS:
        yield from map(work, chain(first, jobs))
        return
    workers: list[_Worker] = []
    try:
        while len(workers) < n:
            workers.append(_Worker(work, workers))
        # A worker has one job at a time, so neither side can block the other on a full pipe.
        idle, busy = list(workers), deque[_Worker]()
        for job in chain(first, jobs):
            worker = idle.pop() if idle else busy.popleft()
            finished = worker.collect()
            worker.start(job)
            busy.append(worker)
            yield from finished
        for worker in busy:
            yield from worker.collect()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
        raise TemporaryError("a worker process died; try again, or with --jobs 1") from error
    finally:
        for worker in workers:
            worker.close_pipes()
        for worker in workers:
            with suppress(ChildProcessError):  # a caller that ignores SIGCHLD has none to reap
                os.waitpid(worker.pid, 0)


class _Worker:
    def __init__(self, work: Callable[[Any], Any], others: list["_Worker"]) -> None:
        job_source, job_sink = _pipe()
        result_source, result_sink = _pipe()
        self.pid = os.fork()
        is_child = not self.pid
        os.close(job_sink if is_child else job_source)
        os.close(result_source if is_child else result_sink)
        self._source = os.fdopen(job_source if is_child else result_source, "rb")
        self._sink = os.fdopen(result_sink if is_child else job_sink, "wb")
        self._is_busy = False
        if is_child:
            try:
                for other in others:  # or they would never see the parent leave
                    other.close_pipes()
                self._serve(work)
            finally:
                os._exit(0)

    def _serve(self, work: Callable[[Any], Any]) -> None:
        while True:
            job = pickle.load(self._source)
            try:
                result = work(job)
            except Exception as error:
                result = error
            self._send(result)

    def _send(self, value: object) -> None:
        self._sink.write(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        self._sink.flush()

    def start(self, job: object) -> None:
        self._send(job)
        self._is_busy = True

    def collect(self) -> list[Any]:
        """The result of the job in hand, if there is one."""
        if not self._is_busy:
            return []
        self._is_busy = False
        if isinstance(result := pickle.load(self._source), Exception):
            raise result
        return [result]

    def close_pipes(self) -> None:
        self._source.close()
        with suppress(OSError):
            self._sink.close()


def _pipe() -> tuple[int, int]:
    source, sink = os.pipe()
    with suppress(AttributeError, OSError):  # Linux can hold a whole job
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 1 << 20)
    return source, sink
