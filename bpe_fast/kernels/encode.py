"""Find a piece's tokens without replaying the merges.

Two tokens *fit* if the merges turn their joined bytes into just those two. A row of tokens is the
encoding of its text exactly if every two neighbours fit. So the search takes the longest token that
fits the one before, and backs up at a dead end. Each start of the piece has one encoding, so the
search comes to no position twice.
"""

from typing import NamedTuple

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import signed, spread, unsigned
from bpe_fast.kernels.pair_table import KEY, find_row, pair_key
from bpe_fast.kernels.scan import INVALID, ScanTable, scan_text
from bpe_fast.kernels.trie import NO_TOKEN, ROOT, add_path, longest_token, set_token

MERGED = 1  # the column of `Merges.pairs` that holds what a pair becomes; NO_TOKEN in an empty row

# Columns of `Merges.tokens`. SHORTER is the longest other token that it starts with, or NO_TOKEN.
LEFT, RIGHT, LENGTH, SHORTER = 0, 1, 2, 3


class Merges(NamedTuple):
    tokens: Array  # [token, column]
    ids: Array  # [token] the id that users see
    pairs: Array  # a pair table
    maybe_merged: Array  # [hash of a pair] false for most pairs, and small enough for the cache
    trie: Array  # of the tokens that their own bytes encode to; no text gives the others


@inline
def _merged(merges: Merges, left: int, right: int) -> int:
    key = pair_key(left, right)
    bit = spread(key, 8 * len(merges.maybe_merged))
    if not merges.maybe_merged[bit >> unsigned(3)] >> (bit & unsigned(7)) & unsigned(1):
        return NO_TOKEN
    return merges.pairs[find_row(merges.pairs, key), MERGED]


@inline
def _fits(merges: Merges, left: int, right: int, limit: int) -> bool:
    """Whether no merge before `limit` joins across the two. Undo their merges, youngest first: the
    tokens that meet in the middle must not have a merge that comes before the one just undone."""
    while _merged(merges, left, right) >= limit:
        if left < 256 and right < 256:
            return True
        inner_left = signed(merges.tokens[unsigned(left), RIGHT])
        inner_right = signed(merges.tokens[unsigned(right), LEFT])
        # Of two sites of the same merge, the one further left goes first.
        limit = max(left, right + 1)
        left, right = (inner_left, right) if left > right else (left, inner_right)
    return False


@kernel
def prepare(merges: Merges, data: Array, starts: Array, nodes: Array) -> None:
    """Fill in SHORTER and the empty tables. Token t's bytes are at `data[starts[t]:]`.
    `nodes` comes as zeros, and gets the trie's node for each token that is in it."""
    tokens, trie = merges.tokens, merges.trie
    for token in range(256):
        nodes[token] = add_path(trie, signed(ROOT), data[starts[token] : starts[token] + 1])
        set_token(trie, nodes[token], token)
    for token in range(256, len(tokens)):
        left, right = signed(tokens[token, LEFT]), signed(tokens[token, RIGHT])
        key = pair_key(left, right)
        row = merges.pairs[find_row(merges.pairs, key)]
        row[KEY], row[MERGED] = key, token
        bit = spread(key, 8 * len(merges.maybe_merged))
        merges.maybe_merged[bit >> unsigned(3)] |= unsigned(1) << (bit & unsigned(7))
        if nodes[left] and nodes[right] and _fits(merges, left, right, token):
            nodes[token] = add_path(
                trie, nodes[left], data[starts[right] :][: tokens[right, LENGTH]]
            )
            set_token(trie, nodes[token], token)
    for token in range(256, len(tokens)):
        left, right = signed(tokens[token, LEFT]), tokens[token, RIGHT]
        all_but_last = starts[right], starts[right] + tokens[right, LENGTH] - 1
        tokens[token, SHORTER] = longest_token(trie, nodes[left], data, *all_but_last, left)


@inline
def _encode_piece(
    merges: Merges, data: Array, start: int, stop: int, path: Array, ids: Array, n_ids: int
) -> int:
    """Append the ids of `data[start:stop]` to `ids[:n_ids]`, and return their new number.
    `path`, the tokens so far, has a place for each byte."""
    depth, position = 0, start
    while position < stop:
        token = longest_token(merges.trie, signed(ROOT), data, position, stop, signed(NO_TOKEN))
        while depth and not _fits(
            merges, signed(path[unsigned(depth - 1)]), token, signed(NO_TOKEN)
        ):
            while merges.tokens[unsigned(token), SHORTER] == NO_TOKEN:
                depth -= 1
                token = signed(path[unsigned(depth)])
                position -= merges.tokens[unsigned(token), LENGTH]
            token = signed(merges.tokens[unsigned(token), SHORTER])
        path[unsigned(depth)] = token
        depth += 1
        position += merges.tokens[unsigned(token), LENGTH]
    for place in range(depth):
        ids[unsigned(n_ids + place)] = merges.ids[path[place]]
    return n_ids + depth


@kernel
def encode_pieces(
    merges: Merges, data: Array, cuts: Array, path: Array, ids: Array, ends: Array
) -> None:
    """Append the ids of each piece `data[cuts[p] : cuts[p + 1]]` to `ids`, at `ends[p]`.
    `ends` counts bytes, as `gather` wants, and comes with its first place set."""
    n_ids = ends[0] // ids.itemsize
    for p in range(len(cuts) - 1):
        n_ids = _encode_piece(merges, data, signed(cuts[p]), signed(cuts[p + 1]), path, ids, n_ids)
        ends[p + 1] = n_ids * ids.itemsize


@kernel
def encode_text(
    table: ScanTable,
    merges: Merges,
    text: Array,
    marks: Array,
    cuts: Array,
    path: Array,
    ids: Array,
    ends: Array,
) -> int:
    """Scan and encode a short text in one call. Returns the number of ids, or INVALID."""
    n_pieces = scan_text(table, text, signed(0), len(text), marks, cuts, signed(0))
    if n_pieces == INVALID:
        return INVALID
    cuts[n_pieces], ends[0] = len(text), 0
    encode_pieces(merges, text, cuts[: n_pieces + 1], path, ids, ends)
    return ends[n_pieces] // ids.itemsize
