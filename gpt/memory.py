"""Keep the memory that one training step frees for the next, and explain a lack of memory."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gpt.settings import Recipe

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # the names of these settings in glibc's malloc.h
_LARGEST_KEPT_BLOCK = 1 << 25  # which is as far as glibc raises the threshold by itself


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Have glibc keep the memory that is freed in the `with` block, and give it back at the end.

    Otherwise each step on a CPU gets its tensors' pages anew from the system, which can take as
    long as the arithmetic. With another C library nothing changes.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc = ctypes.CDLL(None)
    glibc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)
    glibc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        glibc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BLOCK)  # as glibc would pair them
        glibc.malloc_trim(0)


@contextmanager
def explaining_a_lack_of_memory(recipe: Recipe) -> Iterator[None]:
    """Turn torch's out-of-memory errors in the `with` block into a `MemoryError` with advice.

    The message says to raise the recipe's `accumulation`, or to choose a smaller model.
    """
    try:
        yield
    except RuntimeError as error:  # which is all that the CPU's allocator raises
        if not isinstance(error, torch.OutOfMemoryError) and "CPUAllocator" not in str(error):
            raise
        raise MemoryError(
            f"out of memory: raise accumulation (now {recipe.accumulation}), which takes each "
            "batch in more parts for the same result, or choose a smaller model"
        ) from error
