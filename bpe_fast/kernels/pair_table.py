"""An open-addressing hash table from a pair of tokens to a few integers.

It is a two-dimensional int64 array whose number of rows is a power of two, and it is never full.
The column KEY holds a pair's key, or EMPTY. The other columns are the caller's.
"""

from typing import Any, cast

from bpe_fast.arrays import Int32s, Int64s
from bpe_fast.kernels.jit import inline
from bpe_fast.kernels.machine import signed, spread, unsigned

KEY = 0
EMPTY = 0


@inline
def pair_key(left: int, right: int) -> int:
    """Pack two tokens, each below 2**24, into one integer key."""
    return (signed(left) + 1) << 24 | signed(right)  # never EMPTY


def pair_keys(left: Int32s, right: Int32s) -> Int64s:
    """Return the `pair_key` of each of many pairs."""
    return cast(Int64s, cast(Any, pair_key).py_func(left, right))


@inline
def pair_of(key: int) -> tuple[int, int]:
    """Unpack a key into its left and its right token."""
    return (key >> 24) - 1, key & 0xFFFFFF


@inline
def find_row(table: Int64s, key: int) -> int:
    """Return the index of the row that holds the key, or else of the empty row where it belongs."""
    row = spread(key, len(table))
    # One test for both ways to stop, because which of them it will be is unpredictable.
    while min(unsigned(table[row, KEY] ^ key), unsigned(table[row, KEY])):
        row = (row + unsigned(1)) & unsigned(len(table) - 1)
    return row
