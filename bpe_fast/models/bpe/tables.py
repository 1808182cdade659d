"""Build the tables in which the encoding kernels look up a BPE vocabulary, and their memory."""

import numpy as np

from bpe_fast.arrays import Bools, Integers, UInt32s, zeros
from bpe_fast.kernels.encoding.encode import PIECES_AT_ONCE, Scratch
from bpe_fast.kernels.encoding.lockstep import CELLS, LONGEST_RUN, Board, Runs
from bpe_fast.kernels.encoding.merge_lookup import OTHER, MergeTables, outline
from bpe_fast.kernels.encoding.perfect_hash import NO_KEY, NO_TOKEN, perfect_hash
from bpe_fast.kernels.encoding.replay import Room, keep_reachable
from bpe_fast.kernels.pair_table import pair_keys
from bpe_fast.models.bpe.vocabulary import Vocabulary


def merge_tables(vocabulary: Vocabulary) -> MergeTables:
    """Return the tables for a vocabulary. All threads share them."""
    left, right = vocabulary.merges.T
    made = np.arange(vocabulary.first_merge, vocabulary.first_special, dtype=np.uint32)
    lengths, heads, lasts = _outlines(vocabulary)
    size_of_first = 1 + np.digitize(heads & 0xFF, [0xC0, 0xE0, 0xF0])
    starts_character = (size_of_first > 1) & _only_continues(heads >> 8, lengths - 1)

    joins_bytes = (left | right) < 256
    splits = _only_continues(heads, lengths)[left]
    splits |= (starts_character & (lengths < size_of_first))[right]
    tables = MergeTables(
        pairs=perfect_hash(np.append([NO_KEY] * vocabulary.first_merge, pair_keys(left, right))),
        byte_pairs=_earliest(left[joins_bytes], right[joins_bytes], made[joins_bytes]),
        characters=perfect_hash(np.array([NO_KEY])),
        first_split=_earliest(lasts[left[splits]], heads[right[splits]] & 0xFF, made[splits]),
        lengths=lengths,
        ids=vocabulary.unit.with_fallbacks(vocabulary.ids, vocabulary.special_tokens),
    )

    keys = np.where(starts_character & (lengths == size_of_first), heads.astype(np.int64), NO_KEY)
    # To start from a character is safe only while each merge follows those that it builds on.
    keys[made[np.maximum(left, right) > made].min(initial=len(keys)) :] = NO_KEY
    working = np.empty(4, np.uint32), _room_for(4)
    keep_reachable(tables, keys, vocabulary.first_merge, *working)
    return tables._replace(characters=perfect_hash(keys))


def _outlines(vocabulary: Vocabulary) -> tuple[UInt32s, UInt32s, UInt32s]:
    """Return each token's length in symbols, its first four bytes as a number, and its last."""
    is_one_symbol = vocabulary.unit.merges_cross_pieces
    base = [bytes([byte]) for byte in range(256)]
    base += [bytes([OTHER]) if is_one_symbol else token for token in vocabulary.base_tokens]
    lengths, heads, lasts = outlines = np.zeros((3, vocabulary.first_special), np.uint32)
    outlines.T[: len(base)] = [
        (len(each), int.from_bytes(each, "little"), each[-1]) for each in base
    ]
    outline(vocabulary.merges, lengths, heads, lasts)
    return lengths, heads, lasts


def _only_continues(heads: Integers, lengths: Integers) -> Bools:
    """Return whether each byte string consists of at most three of UTF-8's continuation bytes."""
    expected = np.array([0, 0x80, 0x8080, 0x808080, -1]).take(lengths, mode="clip")
    return np.asarray(heads & 0xC0C0C0C0 == expected)


def _earliest(left: Integers, right: Integers, tokens: UInt32s) -> UInt32s:
    """Return a table with the lowest of the tokens for each two bytes, at `left << 8 | right`."""
    table = np.full(1 << 16, NO_TOKEN, np.uint32)
    np.minimum.at(table, left << 8 | right, tokens)
    return table


def scratch_for(size: int) -> Scratch:
    """Allocate the kernels' working memory for pieces of `size` symbols in all.

    Unless a piece is long, little of this memory is ever touched, so its size costs nothing.
    """
    tokens, path, span = (np.empty(size, np.uint32) for _ in range(3))
    n_runs = PIECES_AT_ONCE + size // LONGEST_RUN
    starts, sizes, order = np.empty((3, n_runs), np.uint32)
    runs = Runs(tokens, starts, sizes, np.empty(n_runs, np.uint64), order)
    cells, ranks, rows, chosen, sites, found = zeros((6, CELLS), np.uint32)
    keys, states = np.empty(CELLS, np.int64), np.empty(CELLS, np.uint64)
    tally = np.empty(LONGEST_RUN + 1, np.int64)
    board = Board(cells, ranks, rows, chosen, sites, found, keys, states, tally)
    return Scratch(runs, board, path, span, _room_for(size))


def _room_for(n_tokens: int) -> Room:
    return Room(*(np.empty(each * (n_tokens + 2), np.int64) for each in (1, 2, 1)))
