"""Number the distinct pieces of a text in the order in which they first occur.

A piece's *key* is one chunk of 32 bytes: its first 31 bytes, zero-filled, and its length. The key
and what is known of the piece share a *row* of one cache line. A batch of pieces is first put
through small loops that guess each one's row and prefetch it. A piece that fails to match the row
that was guessed is then looked up alone.
"""

from typing import Any, NamedTuple

import numpy as np

from bpe_fast.arrays import Int64s, UInt8s, UInt32s, zeros
from bpe_fast.kernels.gather import copy_row
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import (
    GOLDEN_RATIO,
    keep_loops_plain,
    load_word,
    mix,
    prefetch,
    seldom,
    signed,
    unsigned,
)
from bpe_fast.kernels.slots import doubled, next_likely
from bpe_fast.kernels.vectors import (
    CHUNK,
    hash_chunks,
    load_chunk,
    mask_chunk,
    same_chunk,
    store_chunk,
)

BATCH = 256
ROW_WORDS, PAYLOAD = 8, 4  # the int64s in a row, and the first of those that follow the key
N_PIECES, MASK = 0, 1  # places in `HashTable.used`

# For a piece of n bytes, row min(n, CHUNK) has two chunks: a mask of the bytes that its key keeps,
# and the key's last byte. Kernels take it as an argument, since numba does not align its constants.
KEY_SHAPES = zeros((CHUNK + 1, 2 * CHUNK), np.uint8)
KEY_SHAPES[:, : CHUNK - 1] = 0xFF * np.tri(CHUNK + 1, CHUNK - 1, -1)
KEY_SHAPES[:, -1] = range(CHUNK + 1)


class HashTable(NamedTuple):
    """A hash table of distinct pieces, numbered from 0. Its arrays have room for more.

    A piece's *entry* is its number + 1, so that 0 can mean none. A piece of CHUNK bytes or more is
    *long*, and is compared by its text instead of its key.

    Attributes:
        slots: As `kernels/slots.py` describes. There are four for each piece that has room.
        rows: For each entry, ROW_WORDS words: its key, and a payload that starts as zeros. Entry 0
            and long pieces have zeros for a key, which match no piece.
        hashes: The hash of each piece, by its number, from which more slots can be filled.
        text: The bytes of the pieces, end to end and padded.
        offsets: Piece n is `text[offsets[n] : offsets[n + 1]]`.
        used: The number of pieces, and the mask of the slots.
        key_shapes: KEY_SHAPES.
        batch_keys: Working memory for the keys of BATCH pieces.
        batch_hashes: Working memory for the hashes of those keys.
        batch_rows: Working memory for the rows that those pieces seem to have.
    """

    slots: UInt32s
    rows: Int64s
    hashes: UInt32s
    text: UInt8s
    offsets: Int64s
    used: Int64s
    key_shapes: UInt8s
    batch_keys: UInt8s
    batch_hashes: UInt32s
    batch_rows: Int64s


@inline
def _key(table: HashTable, place: int) -> Any:
    return load_chunk(table.batch_keys, place * CHUNK)


@kernel
def start_batch(table: HashTable, text: UInt8s, offsets: UInt32s) -> None:
    """Work out the keys of some pieces and guess and prefetch their rows.

    Piece p is `text[offsets[p] : offsets[p + 1]]`. There are at most BATCH, and `text` is padded.
    """
    size, mask = len(offsets) - 1, table.used[MASK]
    start = signed(offsets[0])
    for p in range(size):
        stop = signed(offsets[p + 1])
        shape = min(stop - start, CHUNK) * 2 * CHUNK
        kept, length = (
            load_chunk(table.key_shapes, shape),
            load_chunk(table.key_shapes, shape + CHUNK),
        )
        store_chunk(table.batch_keys, p * CHUNK, mask_chunk(load_chunk(text, start), kept, length))
        start = stop
    for p in range(0, size, 8):
        store_chunk(table.batch_hashes, p, hash_chunks(table.batch_keys, p * CHUNK))
    for p in range(size):
        prefetch(table.slots, table.batch_hashes[p] & mask)
    for p in range(size):
        digest = signed(table.batch_hashes[p])
        content = table.slots[unsigned(digest & mask)]
        if seldom(content ^ digest > mask):
            content = table.slots[unsigned(next_likely(table.slots, mask, digest, digest))]
        table.batch_rows[p] = row = (content & mask) * ROW_WORDS
        prefetch(table.rows, row)


@inline
def guessed_row(table: HashTable, place: int) -> int:
    """Return the index in `table.rows` of the row guessed for the batch's piece at `place`."""
    return table.batch_rows[unsigned(place)]


@inline
def is_row_of(table: HashTable, row: int, place: int) -> bool:
    """Return whether a row has the key of the batch's piece at `place`, which a long one lacks."""
    return same_chunk(_key(table, place), load_chunk(table.rows, row))


@inline
def _is_long_piece(table: HashTable, number: int, text: UInt8s, start: int, stop: int) -> bool:
    """Return whether the table's piece `number` equals `text[start:stop]`, which must be long."""
    keep_loops_plain()
    shift = table.offsets[number] - start
    if table.offsets[number + 1] != stop + shift:
        return False
    for position in range(stop - CHUNK, start - CHUNK, -CHUNK):
        at = max(position, start)
        if not same_chunk(load_chunk(text, at), load_chunk(table.text, at + shift)):
            return False
    return True


@inline
def find_or_add(table: HashTable, place: int, text: UInt8s, offsets: UInt32s) -> int:
    """Return the row of the batch's piece at `place`, after adding the piece if it is new.

    `text` and `offsets` are those that the batch was started with.
    """
    keep_loops_plain()
    start, stop = signed(offsets[unsigned(place)]), signed(offsets[unsigned(place + 1)])
    digest, is_long = signed(table.batch_hashes[unsigned(place)]), stop - start >= CHUNK
    for position in range(stop - 8, start + CHUNK - 9, -8):
        digest = (
            signed(mix(unsigned(digest) ^ load_word(text, position), GOLDEN_RATIO)) & 0xFFFFFFFF
        )
    mask = table.used[MASK]
    slot = next_likely(table.slots, mask, digest, digest)
    while table.slots[unsigned(slot)]:
        entry = table.slots[unsigned(slot)] & mask
        if (
            _is_long_piece(table, entry - 1, text, start, stop)
            if is_long
            else is_row_of(table, entry * ROW_WORDS, place)
        ):
            return entry * ROW_WORDS
        slot = next_likely(table.slots, mask, slot + 1, digest)

    number = unsigned(table.used[N_PIECES])
    table.used[N_PIECES] = entry = table.used[N_PIECES] + 1
    table.slots[unsigned(slot)], table.hashes[number] = digest & ~mask | entry, digest
    if not is_long:
        store_chunk(table.rows, entry * ROW_WORDS, _key(table, place))
    table.offsets[unsigned(entry)] = copy_row(table.text, table.offsets[number], text, start, stop)
    if 2 * entry > mask:
        table.used[MASK] = doubled(table.slots, mask, table.hashes[:entry])
    return entry * ROW_WORDS


@kernel
def count_pieces(table: HashTable, text: UInt8s, offsets: UInt32s, numbers: UInt32s) -> None:
    """Add pieces to the table, which must have room, and count them in their payloads' first words.

    Piece p is `text[offsets[p] : offsets[p + 1]]`, and `text` is padded. Unless `numbers` is empty,
    it gets the number of each piece.
    """
    keep_loops_plain()
    for first in range(0, len(offsets) - 1, BATCH):
        batch = offsets[first : first + BATCH + 1]
        start_batch(table, text, batch)
        for place in range(len(batch) - 1):
            row = guessed_row(table, place)
            if seldom(not is_row_of(table, row, place)):
                row = find_or_add(table, place, text, batch)
            table.rows[unsigned(row + PAYLOAD)] += 1
            if len(numbers):
                numbers[unsigned(first + place)] = row // ROW_WORDS - 1
