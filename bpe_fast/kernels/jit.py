"""Decide how kernels are compiled: the decorators `kernel` and `inline`, and their disk cache."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numba
from numba.core import config, event
from numba.core.caching import FunctionCache

from bpe_fast import arrays
from bpe_fast.cache import cache_folder

BOUNDS_CHECKED = bool(config.BOUNDSCHECK)  # set by NUMBA_BOUNDSCHECK=1

# Without numba's runtime a kernel cannot allocate, and passing an array costs no reference count.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# numba's own cache key misses both edits to callees in other files and the bounds-check flag.
_SOURCES = [*Path(__file__).parent.rglob("*.py"), Path(arrays.__file__)]
_CACHE = cache_folder(_SOURCES, f"{numba.__version__} {BOUNDS_CHECKED}")


class _ForgivingCache(FunctionCache):
    """A numba disk cache that compiles anew, and does not raise, if it is damaged or full."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function with numba so that Python can call it, cached on disk and with no GIL."""
    dispatcher = numba.njit(forceinline=False, **_OPTIONS)(function)  # or a caller passes it on
    if _CACHE:
        users_folder, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)  # read once, by the cache
        try:
            dispatcher._cache = _ForgivingCache(function)
        finally:
            config.CACHE_DIR = users_folder
    return cast(Function, dispatcher)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call, so that it is inlined into each of them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


class _CompileNotice(event.Listener):
    """Logs a warning when the first kernel is compiled, to explain the pause to the user."""

    shown = False

    def on_start(self, event: Any) -> None:
        if not self.shown and event.data["dispatcher"].__module__.startswith(__package__):
            self.shown = True
            where = f"kept in {_CACHE}" if _CACHE else "set BPE_FAST_CACHE to keep them"
            logging.getLogger("bpe_fast").warning("Compiling kernels for first use (%s).", where)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
