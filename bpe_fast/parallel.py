"""Run long work in threads, which suits kernels as they release the GIL, and show its progress.

A kernel cannot be interrupted, but a thread that waits for one can. So long kernels run in daemon
threads, which Ctrl-C leaves behind and which do not keep the program alive.
"""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any

from tqdm import tqdm

from bpe_fast.errors import InputError

# Each thread keeps its own table of pieces, so beyond this they add more memory than speed.
_MOST_BY_DEFAULT = 16
_QUICK = 1 << 22  # bytes that any kernel gets through well within a second


class _NoBar(AbstractContextManager[Any]):
    """Stands in for a bar. Even a hidden one takes a lock, which Ctrl-C can leave held."""

    n = 0

    def update(self, n: float = 1) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass


def progress_bar(
    show: bool, action: str, unit: str, total: int | None = None
) -> "tqdm[Any] | _NoBar":
    """Return a progress bar that is labelled `action` and counts in `unit` up to `total`.

    It appears only if `show` is true, on a terminal and after half a second, and it clears itself.
    """
    if not show:
        return _NoBar()
    return tqdm(
        desc=action, unit=unit, total=total, unit_scale=True, delay=0.5, leave=False, disable=None
    )


def thread_count(threads: int | None) -> int:
    """Return the number of threads asked for, or for None one for each core, up to 16."""
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, _MOST_BY_DEFAULT)
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return threads


def interruptible[Result](n_bytes: int, work: Callable[[], Result]) -> Result:
    """Return the result of `work()`, called in such a way that Ctrl-C need not wait for it.

    `n_bytes` is about how much data it handles. Large work runs in a daemon thread, and small work
    in this one.
    """
    if n_bytes < _QUICK:
        return work()
    (result,) = _in_threads(lambda: operator.call, [work], threads=1)
    return result


def map_in_order[Item, Result](
    new_worker: Callable[[], Callable[[Item], Result]], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """Apply workers to the items in threads, and yield the results in the order of the items.

    `new_worker` is called once for each thread, and returns the function that the thread applies to
    its share of the items, in their order. Items are read only a little ahead of the results. If
    `threads` is None, `thread_count` chooses the number.
    """
    threads = thread_count(threads)
    items = iter(items)
    first_items = list(islice(items, threads))
    if len(first_items) < 2:
        return map(new_worker(), chain(first_items, items))
    return _in_threads(new_worker, chain(first_items, items), len(first_items))


def _in_threads[Item, Result](
    new_worker: Callable[[], Callable[[Item], Result]], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    queue: SimpleQueue[tuple[Item, Future[Result]] | None] = SimpleQueue()

    def serve(worker: Callable[[Item], Result]) -> None:
        for item, future in iter(queue.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(worker(item))
                except BaseException as error:
                    future.set_exception(error)

    pending: deque[Future[Result]] = deque()
    pool = [
        threading.Thread(target=serve, args=[new_worker()], daemon=True) for _ in range(threads)
    ]
    try:
        for thread in pool:
            thread.start()
        for item in items:
            pending.append(Future())
            queue.put((item, pending[-1]))
            if len(pending) > 3 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        for _ in pool:
            queue.put(None)
    for thread in pool:  # not after an error, when one may still be deep in a kernel
        thread.join()
