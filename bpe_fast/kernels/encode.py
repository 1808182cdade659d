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
_WINDOW = 128  # bytes of a long piece that are added at a time
_OVERLAP = 2  # tokens that the next window takes up again, at first


class Merges(NamedTuple):
    pairs: Array  # a pair table
    lengths: Array  # [token] in bytes
    ids: Array  # [token] the id that users see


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
def _encode_window(merges: Merges, text: Array, tree: Array, tokens: Array) -> int:
    """Write the tokens of a text to the start of `tokens`, and return how many.

    `tokens` has a place for each byte. `tree` has two: node k is the lesser of nodes 2k and 2k + 1,
    and node `size + p` is for the pair that starts at position p.
    """
    size = len(text)
    for position in range(size):
        tokens[position] = text[position]
    for position in range(size - 1):
        tree[unsigned(size + position)] = _entry(
            merges, text[position], text[position + 1], position
        )
    tree[2 * size - 1] = _NEVER
    for node in range(size - 1, 0, -1):
        tree[unsigned(node)] = min(tree[unsigned(2 * node)], tree[unsigned(2 * node + 1)])

    while tree[1] < _NEVER:
        new, start = tree[1] >> 32, tree[1] & 0xFFFFFFFF
        middle, stop = start + merges.lengths[tokens[start]], start + merges.lengths[unsigned(new)]
        tokens[start] = tokens[unsigned(stop - 1)] = new
        _set_leaf(tree, size + middle, _NEVER)
        _set_leaf(
            tree, size + start, _entry(merges, new, tokens[stop], start) if stop < size else _NEVER
        )
        if start:
            previous = tokens[unsigned(start - 1)]
            site = start - merges.lengths[previous]
            _set_leaf(tree, size + site, _entry(merges, previous, new, site))

    n_tokens = position = 0
    while position < size:
        token = tokens[unsigned(n_tokens)] = tokens[unsigned(position)]
        position += merges.lengths[token]
        n_tokens += 1
    return n_tokens


@kernel
def encode_piece(merges: Merges, piece: Array, tree: Array, tokens: Array, ids: Array) -> int:
    """Write the ids of a piece to the start of `ids`, and return how many.

    A long piece is encoded a window at a time, in linear time. Tokens are the encoding of their
    text just if every two neighbours are the encoding of theirs. So each window starts a few tokens
    back, and the result stands if the first of them comes out again. If not, it goes further back.
    """
    n_tokens = done = 0  # tokens[:n_tokens] is the encoding of piece[:done]
    while done < len(piece):
        start, stop, overlap = done, done + _WINDOW, _OVERLAP
        kept = n_tokens
        while True:
            for _ in range(min(overlap, kept)):
                kept -= 1
                start -= merges.lengths[tokens[kept]]
            stop = min(max(stop, 2 * done - start), len(piece))  # as far on as it went back
            first = tokens[kept]
            n_tokens = kept + _encode_window(merges, piece[start:stop], tree, tokens[kept:])
            if not kept or tokens[kept] == first:
                break
            overlap *= 2
        done = stop
    for place in range(n_tokens):
        ids[place] = merges.ids[tokens[place]]
    return n_tokens


@kernel
def encode_pieces(
    merges: Merges, data: Array, cuts: Array, tree: Array, tokens: Array, ids: Array, ends: Array
) -> None:
    """Append the ids of each piece `data[cuts[p] : cuts[p + 1]]` to `ids`, at `ends[p]`.
    `ends` counts bytes, as `gather` wants, and comes with its first place set."""
    n_ids = ends[0] // ids.itemsize
    for p in range(len(cuts) - 1):
        n_ids += encode_piece(merges, data[cuts[p] : cuts[p + 1]], tree, tokens, ids[n_ids:])
        ends[p + 1] = n_ids * ids.itemsize


@kernel
def encode_text(
    table: ScanTable,
    merges: Merges,
    text: Array,
    marks: Array,
    cuts: Array,
    tree: Array,
    tokens: Array,
    ids: Array,
) -> int:
    """Scan and encode a short text in one call. Returns the number of ids, or INVALID."""
    n_pieces = scan_text(table, text, signed(0), len(text), marks, cuts, signed(0))
    if n_pieces == INVALID:
        return INVALID
    cuts[n_pieces] = len(text)
    n_ids = 0
    for p in range(n_pieces):
        n_ids += encode_piece(merges, text[cuts[p] : cuts[p + 1]], tree, tokens, ids[n_ids:])
    return n_ids
