"""Threads for the kernels, which release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each thread keeps its own table of pieces, so beyond this they add more memory than speed.
_MOST_BY_DEFAULT = 16


def thread_count(threads: int | None) -> int:
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, _MOST_BY_DEFAULT)
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return threads


def map_in_order(
    new_worker: Callable[[], Callable[[Job], Result]], jobs: Iterable[Job], threads: int | None
) -> Iterator[Result]:
    """Each thread makes its own worker and gives it jobs in their order. Results come in that
    order too, and jobs are read only a little ahead of them."""
    threads = thread_count(threads)
    jobs = iter(jobs)
    first_jobs = list(islice(jobs, 2))
    if threads == 1 or len(first_jobs) < 2:
        yield from map(new_worker(), chain(first_jobs, jobs))
        return
    local = threading.local()

    def work(job: Job) -> Result:
        if not hasattr(local, "worker"):
            local.worker = new_worker()
        result: Result = local.worker(job)
        return result

    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for job in chain(first_jobs, jobs):
            pending.append(pool.submit(work, job))
            if len(pending) > 3 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
