"""The slots of an open-addressing hash table whose items lie elsewhere, in order of arrival.

An item's *entry* is its place in that order, from 1. The table is the first `mask + 1` elements of
a uint32 array, a power of two, and is at most half full. An empty slot holds 0. Any other holds an
entry in the bits of `mask`, and above those the item's hash, which rules out most other items.
"""

from bpe_fast.arrays import UInt32s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import prefetch, seldom, unsigned


@inline
def next_likely(slots: UInt32s, mask: int, slot: int, digest: int) -> int:
    """Return the next slot from `slot & mask` on that is empty or may hold an item of this hash."""
    # One test for both ways to stop, because which of them it will be is unpredictable.
    while seldom(min(slots[unsigned(slot & mask)] ^ digest, slots[unsigned(slot & mask)]) > mask):
        slot += 1
    return slot & mask


@inline
def occupy(slots: UInt32s, mask: int, digest: int, entry: int) -> None:
    """Enter an item that is not yet in the table."""
    slot = digest & mask
    while slots[unsigned(slot)]:
        slot = slot + 1 & mask
    slots[unsigned(slot)] = digest & ~mask | entry


@kernel
def doubled(slots: UInt32s, mask: int, hashes: UInt32s) -> int:
    """Spread the table over twice as many slots, and return its new mask.

    `hashes` has the hash of each item, in order. The earliest, which tend to be the commonest, get
    the slots that they hash to. The array `slots` must be long enough, with zeros after the table.
    """
    for slot in range(mask + 1):
        slots[slot] = 0
    mask = 2 * mask + 1
    for index in range(len(hashes)):
        prefetch(slots, hashes[unsigned(min(index + 32, len(hashes) - 1))] & mask)
        occupy(slots, mask, hashes[index], index + 1)
    return mask
