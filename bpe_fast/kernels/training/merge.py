"""Learn BPE merges, visiting for each only its pair's sites and the pairs around them.

A site is a position at which a pair starts. Merging `a b` into `n` turns each `x a b y` into
`x n y`: what the pairs `x a` and `b y` lose, the new pairs `x n` and `n y` gain. A tally for each
neighbour x and y collects those counts without hashing.
"""

from typing import NamedTuple

from bpe_fast.arrays import Ids, Int32s, Int64s, UInt32s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, prefetch, signed, unsigned
from bpe_fast.kernels.pair_table import pair_key, pair_of
from bpe_fast.kernels.training.pair_index import (
    CURSOR,
    END,
    HEAD,
    KEY,
    N_PAIRS,
    N_SITES,
    NO_PAIR,
    WEIGHT,
    PairIndex,
    add_site,
    discount,
    fetch_next,
    fetch_pair,
    fetch_slot,
    open_pair,
    take_best_pair,
)
from bpe_fast.kernels.training.tape import CELL, Tape, holds_pair, weight_at

RUN = 128  # sites fetched from memory while the run before them is rewritten
_VISITS_PER_CALL = 1 << 22  # sites, after which Python gets a turn for Ctrl-C and progress


class Neighbours(NamedTuple):
    """The tokens that stand on one side, left or right, of the sites of the current merge.

    Attributes:
        at_site: For each merged site, in order, the token beside it.
        tallies: A (tokens, 2) array. For each token, WEIGHT is how often it is beside the pair in
            the corpus, and CURSOR is at how many sites. Between merges all of it is zero.
        firsts: For each distinct neighbour, the first index at which `at_site` holds it.
        run: Working memory for RUN sites.
    """

    at_site: Ids
    tallies: Int64s
    firsts: UInt32s
    run: UInt32s


@inline
def _rewrite(
    tape: Tape, sites: UInt32s, key: int, new: int, before: Neighbours, after: Neighbours
) -> int:
    """Replace the pair `key` with the token `new` at each site that still holds it.

    It goes from left to right, and records each site's neighbours in `before` and `after`. The
    replaced sites move to the front of `sites`, and the result is their number.
    """
    keep_loops_plain()
    tokens, live = tape.tokens, before.run
    left, right = pair_of(key)
    left_length, length = tape.lengths[left], tape.lengths[new]
    n_merged = 0
    for site in sites[:RUN]:
        prefetch(tokens, site)
    for start in range(0, len(sites), RUN):
        n_live = 0  # Whether a site still holds the pair is unpredictable, so sift with no branch.
        for place in range(start, min(start + RUN, len(sites))):
            later = sites[unsigned(min(place + RUN, len(sites) - 1))]
            prefetch(tokens, later - 1)
            prefetch(tokens, later + length)
            site = live[unsigned(n_live)] = sites[unsigned(place)]
            n_live += holds_pair(tape, site, left, right, left_length)
        for site in live[:n_live]:
            if tokens[site] != left:
                continue  # in `a a a`, the first site has swallowed the second
            prefetch(tape.weights, site // CELL)
            sites[unsigned(n_merged)] = site
            before.at_site[unsigned(n_merged)] = tokens[unsigned(site - 1)]
            after.at_site[unsigned(n_merged)] = tokens[site + length]
            tokens[site] = tokens[site + left_length] = tokens[unsigned(site + length - 1)] = new
            n_merged += 1
    return n_merged


@inline
def _note(side: Neighbours, n_distinct: int, place: int, weight: int) -> int:
    """Add the token `side.at_site[place]` to its tally, for a site that occurs `weight` times.

    `n_distinct` is the number of distinct neighbours so far, and the result is the new number. If
    the token is a new one, `place` is recorded in `side.firsts`.
    """
    tally = side.tallies[side.at_site[unsigned(place)]]
    side.firsts[unsigned(n_distinct)] = place
    n_distinct += tally[CURSOR] == 0
    tally[WEIGHT] += weight
    tally[CURSOR] += 1
    return n_distinct


@inline
def _tally(tape: Tape, sites: UInt32s, before: Neighbours, after: Neighbours) -> tuple[int, int]:
    """Tally the neighbours of the merged sites, and return how many distinct ones each side has.

    `before.at_site` and `after.at_site` come with the tokens to the left and right of each of
    `sites`. This fills their `tallies` and `firsts`, and the result is in the same order.
    """
    keep_loops_plain()
    n_before = n_after = 0
    for place, site in enumerate(sites):
        prefetch(tape.weights, sites[unsigned(min(place + 32, len(sites) - 1))] // CELL)
        weight = weight_at(tape, site)
        n_before = _note(before, n_before, place, weight)
        n_after = _note(after, n_after, place, weight)
    return n_before, n_after


@inline
def _in_order(neighbour: int, token: int, is_before: bool) -> tuple[int, int]:
    return (neighbour, token) if is_before else (token, neighbour)


@inline
def _update_side(
    index: PairIndex,
    tape: Tape,
    sites: UInt32s,
    side: Neighbours,
    n_distinct: int,
    old: int,
    new: int,
    is_before: bool,
) -> None:
    """Update the index for the neighbours on one side of a merge, and reset their tallies.

    Each neighbour's count moves from its pair with `old`, the half of the merged pair that it
    touched, to its pair with `new`. That new pair is entered in the index with its sites.

    `sites` are the merged sites. `side` holds their `n_distinct` distinct neighbours: those on the
    left if `is_before`, and otherwise those on the right.
    """
    keep_loops_plain()
    firsts = side.firsts[:n_distinct]
    for place in firsts:
        token = signed(side.at_site[place])
        fetch_slot(index, pair_key(*_in_order(token, old, is_before)))
        fetch_slot(index, pair_key(*_in_order(token, new, is_before)))
    for place in firsts:
        fetch_pair(index, pair_key(*_in_order(signed(side.at_site[place]), old, is_before)))
    spare = index.used[N_SITES] + len(sites)  # the sites of pairs left out go here, unread
    for place in firsts:
        token = signed(side.at_site[place])
        tally, (left, right) = side.tallies[token], _in_order(token, new, is_before)
        discount(index, pair_key(*_in_order(token, old, is_before)), tally[WEIGHT])
        first_site = signed(sites[place]) - is_before * tape.lengths[token]
        if not open_pair(index, tape, left, right, tally, first_site):
            tally[CURSOR] = spare
    for place, site in enumerate(sites):
        token = side.at_site[unsigned(place)]
        add_site(index.sites, side.tallies[token], site - is_before * tape.lengths[token])
    for place in firsts:
        tally = side.tallies[side.at_site[place]]
        tally[WEIGHT] = tally[CURSOR] = 0


@kernel
def learn_merges(
    index: PairIndex,
    tape: Tape,
    before: Neighbours,
    after: Neighbours,
    merges: Int32s,
    n_merges: int,
    first_token: int,
) -> tuple[int, bool]:
    """Learn the next merges, and write the two tokens of each to `merges` from row `n_merges` on.

    `merges` is an (n, 2) array whose row i makes the token `first_token + i`. The kernel returns
    when that is full, when no pair is left, when the index needs more room, or when Python is due a
    turn for Ctrl-C. The result is the number of rows now filled, and whether pairs may be left.

    `index` and `tape` are updated with each merge. `before` and `after` are working memory.
    """
    keep_loops_plain()
    visits = 0
    while n_merges < len(merges) and visits < _VISITS_PER_CALL:
        new = first_token + n_merges
        if index.used[N_PAIRS] + 2 * new + 2 >= len(index.pairs):
            break
        entry = take_best_pair(index, tape)
        if entry == NO_PAIR:
            return n_merges, False
        fetch_next(index, tape, 0)
        pair, index.counts[entry] = index.pairs[entry], 0
        (left, right), sites = pair_of(pair[KEY]), index.sites[pair[HEAD] : pair[END]]
        merges[n_merges, 0], merges[n_merges, 1] = left, right
        tape.lengths[new] = tape.lengths[left] + tape.lengths[right]
        merged = sites[: _rewrite(tape, sites, pair[KEY], new, before, after)]
        fetch_next(index, tape, 1)
        n_before, n_after = _tally(tape, merged, before, after)
        # `after` goes first: in `a b a b` the first site makes an `n a` that the second takes away.
        _update_side(index, tape, merged, after, n_after, right, new, False)
        fetch_next(index, tape, 2)
        _update_side(index, tape, merged, before, n_before, left, new, True)
        n_merges += 1
        visits += len(sites)
    return n_merges, True
