"""What the ids stand for: the 256 bytes, then one for each merge, then the special tokens."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bpe_fast import special_tokens as specials
from bpe_fast.buffers import id_dtype, padded
from bpe_fast.kernels.jit import Array
from bpe_fast.ragged import Ragged

MAX_SIZE = 1 << 23  # the kernels pack an id into 24 bits


def merges_for(vocab_size: int, n_special: int) -> int:
    """How many merges a vocabulary of this size has."""
    if not isinstance(vocab_size, int | np.integer):
        raise TypeError(f"vocab_size must be an integer, not {vocab_size!r}")
    if not 256 + n_special <= vocab_size <= MAX_SIZE:
        raise ValueError(
            f"the vocabulary size must be from {256 + n_special} (256 bytes and {n_special} "
            f"special) to {MAX_SIZE}, not {vocab_size}"
        )
    return int(vocab_size) - 256 - n_special


class Vocabulary:
    """Checked once, so that the kernels can trust it."""

    def __init__(self, merges: ArrayLike, special_tokens: Sequence[str]) -> None:
        self.special_tokens = specials.check(special_tokens)
        self.merges = np.array(merges, np.int32).reshape(-1, 2)
        self.merges.flags.writeable = False
        self.first_special = 256 + len(self.merges)
        self.size = self.first_special + len(self.special_tokens)
        self.dtype = id_dtype(self.size)
        merges_for(self.size, len(self.special_tokens))
        if (self.merges < 0).any() or (np.arange(256, self.first_special) <= self.merges.T).any():
            raise ValueError("a merge uses a token that does not come before it")

    @cached_property
    def tokens(self) -> list[bytes]:
        tokens = [bytes([byte]) for byte in range(256)]
        for left, right in self.merges.tolist():
            tokens.append(tokens[left] + tokens[right])
        return tokens + [token.encode() for token in self.special_tokens]

    @cached_property
    def table(self) -> Ragged:
        """`tokens`, for the kernels."""
        offsets = np.cumsum([0, *map(len, self.tokens)], dtype=np.int64)
        return Ragged(padded(b"".join(self.tokens)), offsets)

    def checked(self, ids: ArrayLike) -> Array:
        """The ids as a flat array, if all of them are in the vocabulary."""
        array = np.asarray(ids)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError("ids must be a flat sequence of integers")
        for extreme in (array.min(), array.max()) if array.size else ():
            if not 0 <= extreme < self.size:
                raise ValueError(f"id {extreme} is outside the vocabulary, 0 to {self.size - 1}")
        return array
