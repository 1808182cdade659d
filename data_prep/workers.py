"""Start worker processes that end when their parent does, even if the parent is killed."""

import os
import threading
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import Any

import loky  # unlike multiprocessing, it does not run the user's script again in each worker

# Where psutil is installed, loky replaces a worker that grows by 300 MB, and all it has compiled.
_NO_MEMORY_LIMIT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


def worker_pool(count: int, environment: dict[str, str], timeout: float | None = None) -> Any:
    """Return a pool of `count` processes that have the given environment variables.

    A worker ends when this process does, or when it has been idle for `timeout` seconds.
    """
    return loky.ProcessPoolExecutor(
        count,
        timeout=timeout,
        env=_NO_MEMORY_LIMIT | environment,
        initializer=_follow,
        initargs=(_lifeline()[0],),
    )


@cache
def _lifeline() -> tuple[Connection, Connection]:
    """Return the reading and the writing end of a pipe, the same one at every call.

    Only this process holds the writing end, so a worker that reads the pipe learns when it ends.
    """
    return Pipe(duplex=False)


def _follow(lifeline: Connection) -> None:
    """Start a thread in a worker that ends the worker as soon as the parent's pipe closes."""

    def end_with_the_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=end_with_the_parent, daemon=True).start()
