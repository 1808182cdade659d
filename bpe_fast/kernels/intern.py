"""Number the distinct pieces of a text in the order in which they first occur.

A piece's *key* is one chunk: its first 31 bytes, zero-filled, and its length. For almost every
piece, equal keys mean equal bytes; longer ones are also compared in full.
"""

from typing import NamedTuple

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

KEY_WORDS = CHUNK // 8
BATCH = 128  # pieces whose memory is requested before the first of them is looked up

# By min(length, CHUNK): the bytes of a chunk that a key keeps, and its last byte, the length.
_KEPT = (
    np.tri(CHUNK + 1, CHUNK, -1, np.uint8) * 0xFF * (np.arange(CHUNK) < CHUNK - 1).astype(np.uint8)
)
_LENGTH = np.outer(np.arange(CHUNK + 1), np.arange(CHUNK) == CHUNK - 1).astype(np.uint8)
_SALT = tuple(np.random.default_rng(0).integers(1 << 62, 1 << 64, KEY_WORDS, np.uint64))
_HALF = unsigned(32)
_LOW_HALF = unsigned(0xFFFFFFFF)


class Pieces(NamedTuple):
    """Distinct pieces, with room for more. `slots` is an open-addressing table, never full."""

    slots: Array  # [a power of two] 0 if empty, else hash << 32 | id + 1
    keys: Array  # [id, KEY_WORDS]
    data: Array  # piece `id` is data[offsets[id] : offsets[id + 1]]
    offsets: Array
    batch_keys: Array  # [BATCH, KEY_WORDS] scratch
    batch_hashes: Array  # [BATCH] scratch


@inline
def _hash_piece(keys: Array, p: int, data: Array, start: int, stop: int) -> int:
    """Set `keys[p]` for a piece, and return 32 bits that depend on all of its bytes."""
    row = min(stop - start, CHUNK) * CHUNK
    key = mask_chunk(load_chunk(data, start), load_chunk(_KEPT, row), load_chunk(_LENGTH, row))
    store_chunk(keys, p * KEY_WORDS, key)
    a, b, c, d = keys[p, 0], keys[p, 1], keys[p, 2], keys[p, 3]
    digest = mix(a ^ _SALT[0], b ^ _SALT[1]) ^ mix(c ^ _SALT[2], d ^ _SALT[3])
    if stop - start >= CHUNK:
        for position in range(stop - 8, start + CHUNK - 9, -8):
            digest = mix(digest ^ load_word(data, position), _SALT[0])
    return digest & _LOW_HALF


@inline
def _id_in(entry: int) -> int:
    return signed(entry & _LOW_HALF) - 1


@inline
def _has_key(pieces: Pieces, piece: int, p: int) -> bool:
    key = load_chunk(pieces.batch_keys, p * KEY_WORDS)
    return same_chunk(key, load_chunk(pieces.keys, piece * KEY_WORDS))


@inline
def _has_tail(pieces: Pieces, piece: int, data: Array, start: int, stop: int) -> bool:
    """Compare what the key leaves out."""
    shift = pieces.offsets[piece] - start
    if pieces.offsets[piece + 1] != stop + shift:
        return False
    for position in range(stop - 8, start + CHUNK - 9, -8):
        if load_word(data, position) != load_word(pieces.data, position + shift):
            return False
    return True


@inline
def _find_or_add(pieces: Pieces, n_known: int, p: int, data: Array, start: int, stop: int) -> int:
    """The id of piece p of the batch: `n_known` if it is new."""
    digest, mask = pieces.batch_hashes[p], unsigned(len(pieces.slots) - 1)
    slot = digest & mask
    while pieces.slots[slot]:
        piece = _id_in(pieces.slots[slot])
        if pieces.slots[slot] >> _HALF == digest and _has_key(pieces, piece, p):
            if stop - start < CHUNK or _has_tail(pieces, piece, data, start, stop):
                return piece
        slot = (slot + unsigned(1)) & mask
    pieces.slots[slot] = digest << _HALF | unsigned(n_known + 1)
    store_chunk(pieces.keys, n_known * KEY_WORDS, load_chunk(pieces.batch_keys, p * KEY_WORDS))
    pieces.offsets[n_known + 1] = copy_bytes(
        pieces.data, pieces.offsets[n_known], data, start, stop
    )
    return n_known


@kernel
def intern(pieces: Pieces, n_known: int, data: Array, cuts: Array, ids: Array) -> int:
    """Set `ids[p]` for each piece `data[cuts[p] : cuts[p + 1]]`, adding those that are new.
    Returns how many pieces are known now."""
    slots, hashes = pieces.slots, pieces.batch_hashes
    mask = unsigned(len(slots) - 1)
    for first in range(0, len(ids), BATCH):
        size = min(BATCH, len(ids) - first)
        batch_cuts, batch_ids = cuts[first:], ids[first:]
        for p in range(size):
            start, stop = signed(batch_cuts[p]), signed(batch_cuts[p + 1])
            hashes[p] = _hash_piece(pieces.batch_keys, p, data, start, stop)
            prefetch(slots, hashes[p] & mask)
        for p in range(size):
            prefetch(pieces.keys, _id_in(slots[hashes[p] & mask]) * KEY_WORDS)
        for p in range(size):
            start, stop = signed(batch_cuts[p]), signed(batch_cuts[p + 1])
            batch_ids[p] = piece = _find_or_add(pieces, n_known, p, data, start, stop)
            n_known += piece == n_known
    return n_known


@kernel
def move_slots(old: Array, new: Array) -> None:
    """Enter every entry of `old` in the larger, empty table `new`."""
    mask = unsigned(len(new) - 1)
    for entry in old:
        if entry:
            slot = entry >> _HALF & mask
            while new[slot]:
                slot = (slot + unsigned(1)) & mask
            new[slot] = entry


@kernel
def tally(ids: Array, counts: Array) -> None:
    for piece in ids:
        counts[piece] += 1
