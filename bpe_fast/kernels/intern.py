"""Number the distinct pieces of a text in the order in which they first occur.

A piece's *key* is four words: its first 31 bytes, zero-filled, and its length. For almost every
piece, equal keys mean equal bytes; longer ones are also compared in full.
"""

from typing import NamedTuple

import numpy as np

from bpe_fast.kernels.gather import copy_bytes
from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import load_word, mix, prefetch, signed, unsigned

KEY_WORDS = 4
BATCH = 256  # pieces whose memory is requested before the first of them is looked up

_KEY_BYTES = 8 * KEY_WORDS - 1
_MASKS = (np.tri(_KEY_BYTES + 1, 8 * KEY_WORDS, -1, np.uint8) * 0xFF).view(np.uint64)  # [length]
_SALT = tuple(np.random.default_rng(0).integers(1 << 62, 1 << 64, KEY_WORDS, np.uint64))
_ABSENT = -1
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
def _hash_piece(data: Array, start: int, length: int, key: Array) -> int:
    """Fill in a piece's key, and return 32 bits that depend on all of its bytes."""
    masks = _MASKS[unsigned(min(length, _KEY_BYTES))]
    a = load_word(data, start) & masks[0]
    b = load_word(data, start + 8) & masks[1]
    c = load_word(data, start + 16) & masks[2]
    d = load_word(data, start + 24) & masks[3] | unsigned(min(length, 0xFF) << 56)
    key[0], key[1], key[2], key[3] = a, b, c, d
    digest = mix(a ^ _SALT[0], b ^ _SALT[1]) ^ mix(c ^ _SALT[2], d ^ _SALT[3])
    if length > _KEY_BYTES:
        for word_start in range(start + length - 8, start + _KEY_BYTES - 8, -8):
            digest = mix(digest ^ load_word(data, word_start), _SALT[0])
    return (digest ^ digest >> _HALF) & _LOW_HALF


@inline
def _is_piece(pieces: Pieces, piece: int, key: Array, data: Array, start: int, stop: int) -> bool:
    known = pieces.keys[unsigned(piece)]
    if known[0] ^ key[0] | known[1] ^ key[1] | known[2] ^ key[2] | known[3] ^ key[3]:
        return False
    if stop - start <= _KEY_BYTES:
        return True
    shift = pieces.offsets[piece] - start
    if pieces.offsets[piece + 1] != stop + shift:
        return False
    for position in range(stop - 8, start + _KEY_BYTES - 8, -8):
        if load_word(data, position) != load_word(pieces.data, position + shift):
            return False
    return True


@inline
def _append(pieces: Pieces, piece: int, key: Array, data: Array, start: int, stop: int) -> None:
    for word in range(KEY_WORDS):
        pieces.keys[piece, word] = key[word]
    pieces.offsets[piece + 1] = copy_bytes(pieces.data, pieces.offsets[piece], data, start, stop)


@inline
def _id_in(entry: int) -> int:
    return signed(entry & _LOW_HALF) - 1


@inline
def _find(
    pieces: Pieces, digest: int, key: Array, data: Array, start: int, stop: int
) -> tuple[int, int]:
    """A piece's slot and id, or the empty slot where it belongs and _ABSENT."""
    mask = unsigned(len(pieces.slots) - 1)
    slot = digest & mask
    while True:
        entry = pieces.slots[slot]
        if not entry:
            return slot, _ABSENT
        if entry >> _HALF == digest and _is_piece(pieces, _id_in(entry), key, data, start, stop):
            return slot, _id_in(entry)
        slot = (slot + unsigned(1)) & mask


@kernel
def intern(pieces: Pieces, n_known: int, data: Array, cuts: Array, ids: Array) -> int:
    """Set `ids[p]` for each piece `data[cuts[p] : cuts[p + 1]]`, adding those that are new.
    Returns how many pieces are known now."""
    slots, keys, hashes = pieces.slots, pieces.batch_keys, pieces.batch_hashes
    mask = unsigned(len(slots) - 1)
    for first in range(0, len(ids), BATCH):
        size = min(BATCH, len(ids) - first)
        batch_cuts, batch_ids = cuts[first:], ids[first:]
        for p in range(size):
            start, stop = signed(batch_cuts[p]), signed(batch_cuts[p + 1])
            hashes[p] = _hash_piece(data, start, stop - start, keys[p])
            prefetch(slots, hashes[p] & mask)
        for p in range(size):
            prefetch(pieces.keys, _id_in(slots[hashes[p] & mask]) * KEY_WORDS)
        for p in range(size):
            start, stop = signed(batch_cuts[p]), signed(batch_cuts[p + 1])
            slot, piece = _find(pieces, hashes[p], keys[p], data, start, stop)
            if piece == _ABSENT:
                piece = n_known
                n_known += 1
                slots[slot] = hashes[p] << _HALF | unsigned(piece + 1)
                _append(pieces, piece, keys[p], data, start, stop)
            batch_ids[p] = piece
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
