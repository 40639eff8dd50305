"""Map a function over a stream in several processes, keeping order and bounding memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# A short stream is done before workers would have started.
_JOBS_BEFORE_WORKERS = 8


def ordered_map(work: Callable[[Job], Result], jobs: Iterable[Job], n: int) -> Iterator[Result]:
    jobs = iter(jobs)
    yield from map(work, islice(jobs, _JOBS_BEFORE_WORKERS if n > 1 else None))
    if (first := next(jobs, None)) is None:
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(n, get_context("fork")) as pool:
        running = deque([pool.submit(work, first)])
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 3 * n:
                yield running.popleft().result()
        for future in running:
            yield future.result()
