"""Learn merges. A merge visits only its pair's sites, and updates only the pairs around them.

Merging `a b` into `n` turns each `x a b y` into `x n y`: what the pairs `x a` and `b y` lose, the
new pairs `x n` and `n y` gain. A tally for each neighbour x and y collects that without hashing.
"""

from typing import NamedTuple

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import prefetch, signed, spread, unsigned
from bpe_fast.kernels.pair_index import (
    COUNT,
    CURSOR,
    END,
    HEAD,
    N_PAIRS,
    N_SITES,
    WEIGHT,
    PairIndex,
    add_site,
    best_pair,
    discount,
    open_pair,
)
from bpe_fast.kernels.pair_table import EMPTY, find_row, pair_key, pair_of
from bpe_fast.kernels.symbols import CELL, Symbols, holds_pair, weight_at

_CHUNK = 128  # sites fetched from memory while the chunk before them is rewritten
_VISITS_PER_CALL = 1 << 22  # sites, after which Python gets a turn for Ctrl-C and progress


class Neighbours(NamedTuple):
    """The tokens on one side of the sites of a merge. Between merges every tally is zero."""

    at_site: Array  # [site of this merge] the token beside it
    tallies: Array  # [token] WEIGHT and number of the sites that it is beside
    distinct: Array  # the tokens with a tally


@kernel
def index_byte_pairs(index: PairIndex, symbols: Symbols, tallies: Array) -> None:
    """Fill the empty index. `tallies[257, 257]` is zeroed scratch, where 256 means a gap."""
    tokens = symbols.tokens
    for position in range(len(tokens) - 1):
        tally = tallies[min(tokens[position], 256), min(tokens[position + 1], 256)]
        tally[WEIGHT] += weight_at(symbols, position)
        tally[CURSOR] += 1
    for left in range(257):
        for right in range(257):
            tally = tallies[left, right]
            # From here on WEIGHT is the cursor's step. Pairs left out all write to one spare place.
            if max(left, right) < 256 and open_pair(index, symbols, left, right, tally):
                tally[WEIGHT] = 1
            else:
                tally[WEIGHT], tally[CURSOR] = 0, len(index.sites) - 1
    for position in range(len(tokens) - 1):
        tally = tallies[min(tokens[position], 256), min(tokens[position + 1], 256)]
        index.sites[unsigned(tally[CURSOR])] = position
        tally[CURSOR] += tally[WEIGHT]


@inline
def _note(side: Neighbours, n_distinct: int, site: int, token: int, weight: int) -> int:
    """Record the neighbour of a site. Returns the new number of distinct neighbours."""
    tally = side.tallies[token]
    side.at_site[unsigned(site)] = side.distinct[unsigned(n_distinct)] = token
    n_distinct += tally[CURSOR] == 0
    tally[WEIGHT] += weight
    tally[CURSOR] += 1
    return n_distinct


@inline
def _keep_live(
    symbols: Symbols, sites: Array, start: int, n_kept: int, pair: tuple[int, int]
) -> int:
    """Move the sites of one chunk that still hold the pair down to `sites[n_kept:]`."""
    for place in range(start, min(start + _CHUNK, len(sites))):
        ahead = sites[unsigned(min(place + _CHUNK, len(sites) - 1))]
        prefetch(symbols.tokens, ahead)
        prefetch(symbols.weights, ahead // CELL)
        site = sites[unsigned(n_kept)] = sites[unsigned(place)]
        n_kept += holds_pair(symbols, site, *pair)
    return n_kept


@kernel
def _rewrite(
    symbols: Symbols, sites: Array, key: int, new: int, before: Neighbours, after: Neighbours
) -> tuple[int, int, int]:
    """Replace a pair from left to right, and move the sites replaced to the front of `sites`.
    Returns their number, and the numbers of distinct neighbours before and after them."""
    tokens = symbols.tokens
    left, right = pair_of(key)
    left_length, length = symbols.lengths[left], symbols.lengths[new]
    n_merged = n_before = n_after = 0
    for site in sites[:_CHUNK]:
        prefetch(tokens, site)
        prefetch(symbols.weights, site // CELL)
    for start in range(0, len(sites), _CHUNK):
        for site in sites[n_merged : _keep_live(symbols, sites, start, n_merged, (left, right))]:
            if tokens[site] != left:
                continue  # in `a a a`, the first site has swallowed the second
            tokens[site] = tokens[site + left_length] = tokens[unsigned(site + length - 1)] = new
            weight = weight_at(symbols, site)
            n_before = _note(before, n_before, n_merged, tokens[unsigned(site - 1)], weight)
            n_after = _note(after, n_after, n_merged, tokens[site + length], weight)
            sites[unsigned(n_merged)] = site
            n_merged += 1
    return n_merged, n_before, n_after


@kernel
def _update_side(
    index: PairIndex,
    symbols: Symbols,
    sites: Array,
    side: Neighbours,
    distinct: Array,
    old: int,
    new: int,
    is_before: bool,
) -> None:
    """Move the weight of each neighbour from its pair with `old` to its pair with `new`."""
    for token in distinct:
        key = pair_key(token, old) if is_before else pair_key(old, token)
        prefetch(index.pairs, spread(key, len(index.pairs)) * index.pairs.shape[1])
    spare = index.used[N_SITES] + len(sites)  # the sites of pairs left out go here, unread
    for token in distinct:
        tally, other = side.tallies[token], signed(token)
        left, right = (other, old) if is_before else (old, other)
        discount(index, left, right, tally[WEIGHT])
        left, right = (other, new) if is_before else (new, other)
        if token == symbols.gap or not open_pair(index, symbols, left, right, tally):
            tally[CURSOR] = spare
    for place, site in enumerate(sites):
        token = side.at_site[unsigned(place)]
        add_site(index.sites, side.tallies[token], site - is_before * symbols.lengths[token])
    for token in distinct:
        side.tallies[token, WEIGHT] = side.tallies[token, CURSOR] = 0


@kernel
def learn_merges(
    index: PairIndex,
    symbols: Symbols,
    before: Neighbours,
    after: Neighbours,
    merges: Array,
    n_merges: int,
    n_given: int,
) -> tuple[int, bool]:
    """Fill `merges` from row `n_merges` on, until it is time for a pause or the index needs room.
    The first `n_given` rows are replayed. Returns the new `n_merges`, and whether pairs are left."""
    visits = 0
    while n_merges < len(merges) and visits < _VISITS_PER_CALL:
        if n_merges < n_given:
            key = pair_key(merges[n_merges, 0], merges[n_merges, 1])
        else:
            key = best_pair(index, symbols)
        if key == EMPTY:
            return n_merges, False
        (left, right), new = pair_of(key), 256 + n_merges
        pair = index.pairs[find_row(index.pairs, key)]
        sites = index.sites[pair[HEAD] : pair[END]]
        if 2 * (index.used[N_PAIRS] + 2 * new + 2) > len(index.pairs):
            break
        merges[n_merges, 0], merges[n_merges, 1] = left, right
        symbols.lengths[new] = symbols.lengths[left] + symbols.lengths[right]
        pair[COUNT] = 0
        n_merged, n_before, n_after = _rewrite(symbols, sites, key, new, before, after)
        # In `a b a b` the first site makes an `n a` that the second takes away, so this order.
        merged = sites[:n_merged]
        _update_side(index, symbols, merged, after, after.distinct[:n_after], right, new, False)
        _update_side(index, symbols, merged, before, before.distinct[:n_before], left, new, True)
        n_merges += 1
        visits += len(sites)
    return n_merges, True
