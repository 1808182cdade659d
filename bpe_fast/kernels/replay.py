"""Encode a piece by replaying the merges: always the earliest that fits, at its leftmost site.

This takes n log n time whatever the tokens are. As in the trainer there is a position for each
byte, and a token is written at its first and its last. A tournament tree names the next site: node
k is the lesser of nodes 2k and 2k + 1, and leaf `size + p` is `token << 32 | p` for the token that
the pair at position p would become.
"""

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import signed, unsigned
from bpe_fast.kernels.merge_lookup import LENGTH, Merges, merged
from bpe_fast.kernels.trie import NO_TOKEN

_NEVER = NO_TOKEN << 32


@inline
def _entry(merges: Merges, path: Array, size: int, site: int) -> int:
    following = site + merges.tokens[path[site], LENGTH]
    if following == size:
        return _NEVER
    return merged(merges, signed(path[site]), signed(path[following])) << 32 | site


@inline
def _set_leaf(tree: Array, leaf: int, entry: int) -> None:
    node = unsigned(leaf)
    while node:
        tree[node] = entry
        entry = min(entry, tree[node ^ unsigned(1)])
        node >>= unsigned(1)


@kernel
def replay(merges: Merges, piece: Array, path: Array, tree: Array) -> int:
    """Write the piece's tokens to the start of `path`, and return how many. `path` has a place for
    each byte, and `tree` two."""
    size = len(piece)
    for position, byte in enumerate(piece):
        path[position] = byte
    for position in range(size):
        tree[size + position] = _entry(merges, path, size, position)
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])

    while tree[1] < _NEVER:
        new, site = tree[1] >> 32, tree[1] & 0xFFFFFFFF
        _set_leaf(tree, size + site + merges.tokens[path[site], LENGTH], _NEVER)
        path[site] = path[site + merges.tokens[new, LENGTH] - 1] = new
        _set_leaf(tree, size + site, _entry(merges, path, size, site))
        if site:
            site -= merges.tokens[path[site - 1], LENGTH]
            _set_leaf(tree, size + site, _entry(merges, path, size, site))

    n_tokens = position = 0
    while position < size:
        path[n_tokens] = path[position]
        position += merges.tokens[path[n_tokens], LENGTH]
        n_tokens += 1
    return n_tokens
