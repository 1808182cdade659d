"""The arrays that kernels work in."""

import numpy as np

from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING


def with_room(array: Array, length: int, keep: int | None = None) -> Array:
    """The array if it has `length` rows, else one at least twice as long that starts with its first
    `keep` rows (by default all) and goes on with zeros."""
    if len(array) >= length:
        return array
    grown = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    kept = array[:keep]
    grown[: len(kept)] = kept
    return grown


def padded(data: bytes | Array) -> Array:
    """A writable copy with spare bytes at the end, for kernels that load many bytes at once."""
    return np.append(np.frombuffer(data, np.uint8), np.zeros(PADDING, np.uint8))


def power_of_two(at_least: int) -> int:
    return 1 << int(at_least - 1).bit_length()


def id_dtype(vocab_size: int) -> type[np.uint16] | type[np.uint32]:
    return np.uint16 if vocab_size <= 1 << 16 else np.uint32
