"""Encode a piece by replaying the merges: always the earliest that applies, at its leftmost site.

The piece's first tokens lie in *cells*, between two gaps. A token that covers several cells is
written in the first and the last as `token << bits | cells covered`, so that its neighbours are
one step away. A pair's *rank* is `merged token << bits | site`, and the least rank merges next.

Here a tournament tree finds that rank, which takes n log n time for a piece of any length.
`lockstep` is much faster on short pieces, and shares the first three functions.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int64s, Integers, UInt32s
from bpe_fast.kernels.encoding.merge_lookup import MergeTables, merged
from bpe_fast.kernels.encoding.perfect_hash import NO_KEY, NO_TOKEN
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, signed, unsigned

DRAW_STEP = unsigned(0x9E3779B97F4A7C15)  # what each of dropout's draws adds to its state

_BITS = 32
_NEVER = NO_TOKEN << _BITS
_STIRRERS = unsigned(0xBF58476D1CE4E5B9), unsigned(0x94D049BB133111EB)


class Room(NamedTuple):
    """Working memory for `replay`, with two more places than the piece has tokens.

    Attributes:
        cells: A cell for each place.
        tree: Two elements for each place.
        passed_over: An element for each place, for the ranks that dropout has passed over.
    """

    cells: Int64s
    tree: Int64s
    passed_over: Int64s


@inline
def join(cells: Integers, site: int, new: int, bits: int) -> tuple[int, int, int, int]:
    """Replace the two tokens that start at `cells[site]` with the token `new`.

    The result is the site of the token before, the former site of the second token, and then the
    tokens that now stand before and after the new one.
    """
    low = (1 << bits) - 1
    second = site + (cells[unsigned(site)] & low)
    end = second + (cells[unsigned(second)] & low)
    before, after = signed(cells[unsigned(site - 1)]), signed(cells[unsigned(end)])
    cells[unsigned(site)] = cells[unsigned(end - 1)] = new << bits | end - site
    return site - (before & low), second, before >> bits, after >> bits


@inline
def read_cells(cells: Integers, site: int, size: int, tokens: UInt32s, end: int, bits: int) -> int:
    """Write the tokens in `size` cells from `site` on to `tokens[end:]`, and return the new end."""
    keep_loops_plain()
    stop = site + size
    while site < stop:
        cell = signed(cells[unsigned(site)])
        tokens[unsigned(end)] = cell >> bits
        site, end = site + (cell & (1 << bits) - 1), end + 1
    return end


@inline
def stir(state: int) -> int:
    """Scramble a uint64 into a pseudo-random one, by SplitMix64's output function."""
    state = (state ^ state >> unsigned(30)) * _STIRRERS[0]
    state = (state ^ state >> unsigned(27)) * _STIRRERS[1]
    return state ^ state >> unsigned(31)


@inline
def _set_rank(tree: Int64s, site: int, token: int) -> None:
    """Record that the pair at `site` would become `token`, and update the minima above it.

    The second half of `tree` has the rank of each site, and node k is the lesser of 2k and 2k + 1.
    """
    node, rank = unsigned(len(tree) // 2 + site), token << _BITS | site
    while node:
        tree[node] = rank
        rank = min(rank, tree[node ^ unsigned(1)])
        node >>= unsigned(1)


@kernel
def replay(merges: MergeTables, tokens: UInt32s, room: Room, threshold: int, state: int) -> int:
    """Merge one piece's `tokens` in place, and return how many are left at the array's start.

    For BPE-dropout, a site is passed over until the next merge is made if a random 32-bit draw is
    below `threshold`. `state` seeds the draws. A threshold of 0 gives plain BPE.
    """
    keep_loops_plain()
    size = len(tokens) + 2
    cells, tree, passed_over = room.cells, room.tree[: 2 * size], room.passed_over
    cells[0] = cells[size - 1] = _NEVER | 1
    for site in range(1, size - 1):
        cells[site] = signed(tokens[site - 1]) << _BITS | 1
    tree[2 * size - 1] = _NEVER
    for site in range(size - 1):
        token = merged(merges, cells[site] >> _BITS, cells[site + 1] >> _BITS)
        tree[size + site] = token << _BITS | site
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])

    n_passed_over = 0
    while tree[1] < _NEVER:
        new, site = tree[1] >> _BITS, tree[1] & 0xFFFFFFFF
        state += DRAW_STEP
        if signed(stir(state) >> unsigned(32)) < threshold:
            passed_over[n_passed_over] = tree[1]
            n_passed_over += 1
            _set_rank(tree, site, signed(NO_TOKEN))
            continue
        for index in range(n_passed_over):
            _set_rank(tree, passed_over[index] & 0xFFFFFFFF, passed_over[index] >> _BITS)
        n_passed_over = 0
        previous, second, before, after = join(cells, site, new, _BITS)
        _set_rank(tree, second, signed(NO_TOKEN))
        _set_rank(tree, site, merged(merges, new, after))
        _set_rank(tree, previous, merged(merges, before, new))
    return read_cells(cells, signed(1), size - 2, tokens, signed(0), _BITS)


@kernel
def keep_reachable(
    merges: MergeTables, keys: Int64s, first: int, tokens: UInt32s, room: Room
) -> None:
    """Set `keys[t]` to NO_KEY for each token t from `first` on that its own bytes do not encode to.

    A key is up to four bytes as a little-endian number. `tokens` and `room` are working memory, as
    `replay` needs it for four tokens.
    """
    keep_loops_plain()
    for token in range(first, len(keys)):
        if keys[token] != NO_KEY:
            for place in range(4):
                tokens[place] = keys[token] >> 8 * place & 0xFF
            replay(merges, tokens[: merges.lengths[token]], room, signed(0), unsigned(0))
            keys[token] *= tokens[0] == token
