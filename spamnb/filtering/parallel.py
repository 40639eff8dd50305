"""Map a function over a stream in forked processes, keeping order and bounding memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from spamnb.errors import TemporaryError

# A shorter stream is done before workers would have started.
_MIN_JOBS = 4
# Jobs for each worker, so that it has work while the caller is busy with the results.
_QUEUED = 2


def ordered_map[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], n: int
) -> Iterator[Result]:
    jobs = iter(jobs)
    first = list(islice(jobs, _MIN_JOBS if n > 1 else 0))
    if len(first) < _MIN_JOBS:
        yield from map(work, chain(first, jobs))
        return
    # These imports would slow every short run.
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(n, get_context("fork"), _become_worker)
    waiting: deque[Future[Result]] = deque()
    try:
        for job in chain(first, jobs):
            waiting.append(pool.submit(work, job))
            if len(waiting) > _QUEUED * n:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenExecutor as error:
        raise TemporaryError("a worker process died; try again, or with --jobs 1") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _become_worker() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    """The pool's workers would wait for ever for a parent that was killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(0)
