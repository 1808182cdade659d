"""A table that finds a token by a key, with three loads and no branch.

A key's hash chooses a *bucket*, and the bucket's *salt* then chooses the key's slot. The salts are
found by trial when the table is built, so that no two keys share a slot.
"""

from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Int64s, UInt32s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import GOLDEN_RATIO, either, keep_loops_plain, unsigned

NO_TOKEN = (1 << 24) - 1
NO_KEY = 0

_SALT_STEP = 0x3C6EF372  # twice an odd number, so that the salts run through all odd uint32s


class PerfectHash(NamedTuple):
    """A table from keys to tokens. `perfect_hash` builds one.

    Attributes:
        keys: The key of each token, or NO_KEY. Token 0 has none.
        salts: The salt of each bucket.
        slots: The token in each slot, or 0.
    """

    keys: Int64s
    salts: UInt32s
    slots: UInt32s


@inline
def _scaled(digest: int, size: int) -> int:
    """Map a uint64 to a number below `size` by its top bits, which a product mixes best."""
    return (digest >> unsigned(32)) * unsigned(size) >> unsigned(32)


@inline
def _bucket(table: PerfectHash, key: int) -> int:
    return _scaled(unsigned(key) * GOLDEN_RATIO, len(table.salts))


@inline
def slot_of(table: PerfectHash, key: int) -> int:
    """Return the only slot that can hold the token with this key."""
    digest = unsigned(key) * GOLDEN_RATIO
    return _scaled(digest * table.salts[_bucket(table, key)], len(table.slots))


@inline
def confirmed(table: PerfectHash, token: int, key: int) -> int:
    """Return `token` if it has this key, and otherwise NO_TOKEN. The key must not be NO_KEY."""
    return either(table.keys[token] == key, token, NO_TOKEN)


@inline
def find(table: PerfectHash, key: int) -> int:
    """Return the token that has this key, or NO_TOKEN if none has. The key must not be NO_KEY."""
    return confirmed(table, table.slots[slot_of(table, key)], key)


def perfect_hash(keys: Int64s) -> PerfectHash:
    """Build the table for these keys, one for each token. Of equal keys, the first counts."""
    tokens = np.unique(keys, return_index=True)[1]
    tokens = tokens[keys[tokens] != NO_KEY]
    size = len(tokens) * 5 // 4 + 8
    table = PerfectHash(keys, np.zeros(size // 4, np.uint32), np.zeros(size, np.uint32))
    buckets = np.empty_like(tokens)
    _find_buckets(table, tokens, buckets)
    order = np.argsort(buckets - np.bincount(buckets)[buckets] * size)  # the fullest go first
    _choose_salts(table, tokens[order], np.flatnonzero(np.diff(buckets[order], append=-1)) + 1)
    return table


@kernel
def _find_buckets(table: PerfectHash, tokens: Int64s, buckets: Int64s) -> None:
    keep_loops_plain()
    for index in range(len(tokens)):
        buckets[index] = _bucket(table, table.keys[tokens[index]])


@kernel
def _choose_salts(table: PerfectHash, tokens: Int64s, ends: Int64s) -> None:
    """Enter the tokens, which come bucket by bucket. `ends` has the index after each bucket."""
    keep_loops_plain()
    start = 0
    for end in ends:
        bucket, placed = _bucket(table, table.keys[tokens[start]]), start
        table.salts[bucket] = _SALT_STEP + 1
        while placed < end:
            slot = slot_of(table, table.keys[tokens[placed]])
            if table.slots[slot]:  # take the bucket out again, and try the next odd salt
                for index in range(start, placed):
                    table.slots[slot_of(table, table.keys[tokens[index]])] = 0
                table.salts[bucket] += _SALT_STEP
                placed = start
            else:
                table.slots[slot] = tokens[placed]
                placed += 1
        start = end
