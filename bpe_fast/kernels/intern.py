"""Number the distinct pieces of a text in the order in which they first occur.

A piece's *key* is one chunk: its first 31 bytes, zero-filled, and its length. Nearly every piece is
that short and sits in the first slot that its key hashes to, so a batch is first put through
small loops that assume as much. Each asks for the memory that the next one needs.
"""

from typing import Any, NamedTuple

import numpy as np

from bpe_fast.kernels.gather import copy_bytes
from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import (
    CHUNK,
    load_chunk,
    load_word,
    mask_chunk,
    mix,
    prefetch,
    same_chunk,
    signed,
    store_chunk,
    unsigned,
)

BATCH = 256

# By min(length, CHUNK): the bytes of a chunk that a key keeps, and its last byte, the length.
_IS_LAST = np.arange(CHUNK) == CHUNK - 1
_KEPT = np.where(np.tri(CHUNK + 1, CHUNK, -1, bool) & ~_IS_LAST, 0xFF, 0).astype(np.uint8)
_LENGTH = np.outer(np.arange(CHUNK + 1), _IS_LAST).astype(np.uint8)
_SALT = tuple(np.random.default_rng(0).integers(1 << 62, 1 << 64, 4, np.uint64))


class Pieces(NamedTuple):
    """Distinct pieces, with room for more. A piece's *entry* is its id + 1."""

    slots: Array  # [a power of two] an open-addressing table of entries, 0 if empty; never full
    keys: Array  # [entry * CHUNK] zeros, which match nothing, for entry 0 and for long pieces
    hashes: Array  # [id]
    data: Array  # piece `id` is data[offsets[id] : offsets[id + 1]]
    offsets: Array


class Lookups(NamedTuple):
    """Scratch, with a place for each of BATCH pieces."""

    keys: Array
    hashes: Array
    missed: Array


@inline
def _key(keys: Array, place: int) -> Any:
    return load_chunk(keys, place * CHUNK)


@kernel
def _hash_keys(pieces: Pieces, batch: Lookups, data: Array, cuts: Array) -> None:
    for p in range(len(cuts) - 1):
        row = min(signed(cuts[p + 1]) - cuts[p], CHUNK) * CHUNK
        key = mask_chunk(
            load_chunk(data, cuts[p]), load_chunk(_KEPT, row), load_chunk(_LENGTH, row)
        )
        store_chunk(batch.keys, p * CHUNK, key)
    for p in range(len(cuts) - 1):  # apart, since a word is slow to read from a chunk just stored
        at = p * CHUNK
        a, b = load_word(batch.keys, at), load_word(batch.keys, at + 8)
        c, d = load_word(batch.keys, at + 16), load_word(batch.keys, at + 24)
        batch.hashes[p] = mix(a ^ _SALT[0], b ^ _SALT[1]) ^ mix(c ^ _SALT[2], d ^ _SALT[3])
        prefetch(pieces.slots, batch.hashes[p] & (len(pieces.slots) - 1))


@kernel
def _try_first_slots(pieces: Pieces, batch: Lookups, ids: Array) -> int:
    """Set the ids that the first slots give. Returns how many were wrong, and lists those."""
    for p in range(len(ids)):
        ids[p] = pieces.slots[batch.hashes[p] & (len(pieces.slots) - 1)]
        prefetch(pieces.keys, ids[p] * CHUNK)
    n_missed = 0
    for p in range(len(ids)):
        if not same_chunk(_key(batch.keys, p), _key(pieces.keys, ids[p])):
            batch.missed[n_missed] = p
            n_missed += 1
        ids[p] -= 1
    return n_missed


@inline
def _is_long_piece(pieces: Pieces, piece: int, data: Array, start: int, stop: int) -> bool:
    shift = pieces.offsets[piece] - start
    if pieces.offsets[piece + 1] != stop + shift:
        return False
    for position in range(stop - CHUNK, start - CHUNK, -CHUNK):
        at = max(position, start)
        if not same_chunk(load_chunk(data, at), load_chunk(pieces.data, at + shift)):
            return False
    return True


@inline
def _find_or_add(
    pieces: Pieces, n_known: int, key: Any, digest: int, data: Array, start: int, stop: int
) -> int:
    """A piece's id, which is `n_known` if it is new."""
    is_long, mask = stop - start >= CHUNK, len(pieces.slots) - 1
    if is_long:
        for position in range(stop - 8, start + CHUNK - 9, -8):
            digest = signed(mix(unsigned(digest) ^ load_word(data, position), _SALT[0]))
    slot = digest & mask
    while pieces.slots[slot]:
        piece = pieces.slots[slot] - 1
        if is_long:
            if _is_long_piece(pieces, piece, data, start, stop):
                return piece
        elif same_chunk(key, _key(pieces.keys, piece + 1)):
            return piece
        slot = (slot + 1) & mask
    pieces.slots[slot], pieces.hashes[n_known] = n_known + 1, digest
    if not is_long:
        store_chunk(pieces.keys, (n_known + 1) * CHUNK, key)
    pieces.offsets[n_known + 1] = copy_bytes(
        pieces.data, pieces.offsets[n_known], data, start, stop
    )
    return n_known


@kernel
def intern(
    pieces: Pieces, batch: Lookups, n_known: int, data: Array, cuts: Array, ids: Array
) -> int:
    """Set `ids[p]` for each piece `data[cuts[p] : cuts[p + 1]]`, adding those that are new.
    Returns how many pieces are known now."""
    for first in range(0, len(ids), BATCH):
        batch_cuts, batch_ids = cuts[first : first + BATCH + 1], ids[first : first + BATCH]
        _hash_keys(pieces, batch, data, batch_cuts)
        for p in batch.missed[: _try_first_slots(pieces, batch, batch_ids)]:
            key, digest = _key(batch.keys, p), signed(batch.hashes[p])
            start, stop = signed(batch_cuts[p]), signed(batch_cuts[p + 1])
            batch_ids[p] = piece = _find_or_add(pieces, n_known, key, digest, data, start, stop)
            n_known += piece == n_known
    return n_known


@kernel
def fill_slots(slots: Array, hashes: Array) -> None:
    """Enter pieces in an empty table. The earliest, and so commonest, get their first slots."""
    mask = len(slots) - 1
    for piece, digest in enumerate(hashes):
        prefetch(slots, hashes[min(piece + 16, len(hashes) - 1)] & mask)
        slot = digest & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = piece + 1


@kernel
def tally(ids: Array, counts: Array) -> None:
    for piece in ids:
        counts[piece] += 1
