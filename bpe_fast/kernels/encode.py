"""Apply merges to a piece: always the earliest merge that fits, at its leftmost site.

A tournament tree over the positions names that site in log time. As in the trainer there is a
position for each byte, and a token is written at its first and its last.
"""

from typing import NamedTuple

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import signed, unsigned
from bpe_fast.kernels.pair_table import KEY, find_row, pair_key
from bpe_fast.kernels.scan import INVALID, ScanTable, scan_text

TOKEN = 1  # the column of `Merges.pairs` that holds what a pair becomes
NO_MERGE = (1 << 24) - 1  # its value in an empty row

_NEVER = NO_MERGE << 32  # entries of the tree are token << 32 | position


class Merges(NamedTuple):
    pairs: Array  # a pair table
    lengths: Array  # [token] in bytes


@kernel
def enter_merges(merges: Merges, pairs: Array) -> None:
    """Fill the empty table, in which row i of `pairs` is to become token 256 + i."""
    for rank in range(len(pairs)):
        key = pair_key(pairs[rank, 0], pairs[rank, 1])
        row = merges.pairs[find_row(merges.pairs, key)]
        row[KEY], row[TOKEN] = key, 256 + rank


@inline
def _entry(merges: Merges, left: int, right: int, position: int) -> int:
    return merges.pairs[find_row(merges.pairs, pair_key(left, right)), TOKEN] << 32 | position


@inline
def _set_leaf(tree: Array, leaf: int, entry: int) -> None:
    node = unsigned(leaf)
    while node:
        tree[node] = entry
        entry = min(entry, tree[node ^ unsigned(1)])
        node >>= unsigned(1)


@inline
def encode_piece(merges: Merges, piece: Array, tree: Array, out: Array) -> int:
    """Write the ids of a piece to the start of `out`, and return how many.

    `out` has a place for each byte and serves as scratch. `tree` has two: node k is the lesser of
    nodes 2k and 2k + 1, and node `size + p` is for the pair that starts at position p.
    """
    size = len(piece)
    for position in range(size):
        out[position] = piece[position]
    for position in range(size - 1):
        tree[unsigned(size + position)] = _entry(
            merges, piece[position], piece[position + 1], position
        )
    tree[2 * size - 1] = _NEVER
    for node in range(size - 1, 0, -1):
        tree[unsigned(node)] = min(tree[unsigned(2 * node)], tree[unsigned(2 * node + 1)])

    while tree[1] < _NEVER:
        new, start = tree[1] >> 32, tree[1] & 0xFFFFFFFF
        middle, stop = start + merges.lengths[out[start]], start + merges.lengths[unsigned(new)]
        out[start] = out[unsigned(stop - 1)] = new
        _set_leaf(tree, size + middle, _NEVER)
        _set_leaf(
            tree, size + start, _entry(merges, new, out[stop], start) if stop < size else _NEVER
        )
        if start:
            previous = out[unsigned(start - 1)]
            site = start - merges.lengths[previous]
            _set_leaf(tree, size + site, _entry(merges, previous, new, site))

    n_ids = position = 0
    while position < size:
        token = out[unsigned(n_ids)] = out[unsigned(position)]
        position += merges.lengths[token]
        n_ids += 1
    return n_ids


@kernel
def encode_pieces(
    merges: Merges, data: Array, cuts: Array, tree: Array, ids: Array, ends: Array
) -> None:
    """Append the ids of each piece `data[cuts[p] : cuts[p + 1]]` to `ids`, at `ends[p]`.
    `ends` counts bytes, as `gather` wants, and comes with its first place set."""
    for p in range(len(cuts) - 1):
        out = ids[ends[p] // ids.itemsize :]
        n_ids = encode_piece(merges, data[cuts[p] : cuts[p + 1]], tree, out)
        ends[p + 1] = ends[p] + signed(n_ids) * ids.itemsize


@kernel
def encode_text(
    table: ScanTable,
    merges: Merges,
    text: Array,
    marks: Array,
    cuts: Array,
    tree: Array,
    ids: Array,
) -> int:
    """Scan and encode a short text in one call. Returns the number of ids, or INVALID."""
    n_pieces = scan_text(table, text, 0, len(text), marks, cuts, signed(0))
    if n_pieces == INVALID:
        return INVALID
    cuts[n_pieces] = len(text)
    n_ids = 0
    for p in range(n_pieces):
        n_ids += encode_piece(merges, text[cuts[p] : cuts[p + 1]], tree, ids[n_ids:])
    return n_ids
