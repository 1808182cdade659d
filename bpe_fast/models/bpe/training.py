"""Learn merges from counted pieces: this sets up the trainer's arrays and drives its kernels."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import (
    Counted,
    Int32s,
    Int64s,
    Integers,
    UInt32s,
    id_dtype,
    power_of_two,
    with_room,
    zeros,
)
from bpe_fast.errors import InputError
from bpe_fast.kernels.training.first_pairs import index_first_pairs, tally_first_pairs
from bpe_fast.kernels.training.merge import RUN, Neighbours, learn_merges
from bpe_fast.kernels.training.merge_rule import MergeRule, could_become_tokens
from bpe_fast.kernels.training.pair_index import MASK, N_PAIRS, N_QUEUED, WEIGHT, PairIndex
from bpe_fast.kernels.training.tape import CELL, Tape
from bpe_fast.models.bpe.vocabulary import Vocabulary, check_total_length
from bpe_fast.models.units import ABSENT
from bpe_fast.options import Options
from bpe_fast.parallel import interruptible, progress_bar
from bpe_fast.streaming.counting import TOO_MANY_PIECES

_MAX_POSITIONS = (1 << 32) - 1  # sites are uint32
_FIRST_SLOTS = 1 << 12
_WIDEST_SQUARE = 1024  # tokens, beyond which their first pairs are tallied in a hash table
_CAUTION = 4  # the last of n merges is seldom this many times rarer than the nth first pair


class _FirstPairs(NamedTuple):
    """The pairs that the pieces hold before any merge, as `tally_first_pairs` leaves them."""

    tallies: Int64s
    width: int


def learn(
    pieces: Counted[Integers],
    sizes: Int64s,
    start: Vocabulary,
    n_new: int,
    options: Options,
    progress: bool,
) -> Int32s:
    """Learn up to `n_new` merges that follow those of `start`, and return them as an (n, 2) array.

    `pieces` holds the distinct pieces in `start`'s tokens, and `sizes` their lengths in bytes.
    Tokens are given by their numbers in `Vocabulary`, not their ids, and so are the two that each
    row of the result joins. There are fewer rows if the pairs run out.

    Pairs that are too rare to be merged are never indexed. Before each of n merges there are fewer
    than n new tokens, so one of the n most frequent pieces is not yet a token, and its pairs are at
    least as frequent as it. That bound is sure, but useless if most pieces are unique. So a higher
    one is tried first if the first pairs suggest it, and is proved by the merges not running out.
    """
    n_pairs = int(pieces.rows.offsets[-1]) - len(pieces.counts)
    merges, first_token = zeros((min(n_new, n_pairs), 2), np.int32), start.first_special
    if not len(merges):
        return merges
    rule = _merge_rule(start, first_token + len(merges), options)
    first_pairs = interruptible(n_pairs, partial(_first_pairs, pieces))
    candidates = pieces.counts[could_become_tokens(rule, pieces.rows, sizes)]
    sure = max(1, rule.min_count, _nth_highest(candidates, len(merges)))
    likely = _nth_highest(first_pairs.tallies[:, 1 + WEIGHT], len(merges)) // _CAUTION
    for min_count in (likely, sure) if likely > sure else (sure,):
        tape = _blank_tape(sizes, start.lengths, gap=first_token + len(merges))
        index = _empty_index(n_pairs, rule._replace(min_count=min_count), options)
        n_merges = _merge(index, tape, pieces, first_pairs, merges, progress)
        if n_merges == len(merges) or min_count == sure:
            break
        first_pairs = interruptible(n_pairs, partial(_first_pairs, pieces))
    check_total_length(tape.lengths[: first_token + n_merges])
    return merges[:n_merges]


def _merge(
    index: PairIndex,
    tape: Tape,
    pieces: Counted[Integers],
    first_pairs: _FirstPairs,
    merges: Int32s,
    progress: bool,
) -> int:
    """Fill the blank index and tape, learn `merges` until the pairs run out, and count those."""
    n_pairs, first_token = int(pieces.rows.offsets[-1]) - len(pieces.counts), tape.gap - len(merges)
    n_kept = int((first_pairs.tallies[:, 1 + WEIGHT] >= index.rule.min_count).sum())
    index = _with_room_for(index, n_kept + 32 * tape.gap)  # more than merging tends to add
    interruptible(n_pairs, partial(index_first_pairs, index, tape, pieces, *first_pairs))
    sides = _neighbours(tape, n_pairs), _neighbours(tape, n_pairs)
    n_merges, pairs_left = 0, True
    with progress_bar(progress, "Merging", " merges", len(merges)) as bar:
        while pairs_left and n_merges < len(merges):
            index = _with_room_for(index, 2 * (first_token + n_merges) + 2)
            step = partial(learn_merges, index, tape, *sides, merges, n_merges, first_token)
            n_merges, pairs_left = interruptible(n_pairs, step)
            bar.update(n_merges - bar.n)
    return n_merges


def _empty_index(n_pairs: int, rule: MergeRule, options: Options) -> PairIndex:
    """Return an index with no pairs yet, for pieces that have `n_pairs` sites."""
    return PairIndex(
        pairs=np.zeros((0, 4), np.int64),
        counts=np.zeros(0, np.int64),
        hashes=np.zeros(0, np.uint32),
        slots=np.zeros(_FIRST_SLOTS, np.uint32),
        # Each site merged takes one of the first pairs away, and lists at most two new sites. Pages
        # that are never written cost no memory.
        sites=zeros(4 * n_pairs + 1, np.uint32),
        queue=np.zeros((0, 3), np.int64),
        used=np.array([0, 0, 0, _FIRST_SLOTS - 1, np.iinfo(np.int64).max]),
        tie_order=_tie_order(options, len(rule.is_mergeable) - 1),
        rule=rule,
    )


def _merge_rule(start: Vocabulary, gap: int, options: Options) -> MergeRule:
    is_mergeable = np.arange(gap + 1) != gap
    is_mergeable[:256] = (np.arange(256) < start.unit.n_merging_bytes) & (start.ids[:256] != ABSENT)
    max_length = options.max_token_length or _MAX_POSITIONS
    return MergeRule(is_mergeable, options.min_frequency, max_length)


def _first_pairs(pieces: Counted[Integers]) -> _FirstPairs:
    tokens = pieces.rows.values[: pieces.rows.offsets[-1]]
    width = int(tokens.max()) + 1
    if width <= _WIDEST_SQUARE:
        n_rows = width * width
    else:
        width, n_rows = 0, power_of_two(2 * _n_distinct_pairs(tokens, width))
    tallies = zeros((n_rows, 3), np.int64)
    tally_first_pairs(pieces, tallies, width)
    return _FirstPairs(tallies, width)


def _n_distinct_pairs(tokens: Integers, width: int) -> int:
    keys = tokens[:-1].astype(np.min_scalar_type(width * width))
    keys *= width
    keys += tokens[1:]
    keys.sort()
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def _tie_order(options: Options, n_tokens: int) -> Int64s:
    if options.ties == "first":
        return zeros(0, np.int64)
    order = np.arange(n_tokens)
    order[:256] = options.unit.byte_ranks
    return order


def _nth_highest(counts: Int64s, n: int) -> int:
    """Return the nth highest of the counts, or 0 if fewer than n are above 0."""
    counts = counts[counts > 0]
    return int(np.partition(counts, -n)[-n]) if n <= len(counts) else 0


def _blank_tape(sizes: Int64s, lengths: UInt32s, gap: int) -> Tape:
    n_cells = 1 + int((sizes // CELL + 1).sum())
    if n_cells * CELL > _MAX_POSITIONS:
        raise InputError(TOO_MANY_PIECES)
    tokens = zeros(n_cells * CELL, id_dtype(gap + 1))
    tokens.fill(gap)
    return Tape(
        tokens=tokens,
        weights=zeros(n_cells, np.int64),
        lengths=np.append(lengths, np.ones(gap + 1 - len(lengths), np.uint32)),
        gap=gap,
    )


def _neighbours(tape: Tape, most_sites: int) -> Neighbours:
    return Neighbours(
        at_site=zeros(most_sites, tape.tokens.dtype.type),
        tallies=zeros((tape.gap + 1, 2), np.int64),
        firsts=zeros(tape.gap + 2, np.uint32),
        run=zeros(RUN, np.uint32),
    )


def _with_room_for(index: PairIndex, n_new_pairs: int) -> PairIndex:
    """Return the index, enlarged if it lacks room for so many new pairs."""
    n_used = index.used[N_PAIRS] + 1
    pairs = with_room(index.pairs, n_used + n_new_pairs, keep=n_used)
    return index._replace(
        pairs=pairs,
        counts=with_room(index.counts, len(pairs), keep=n_used),
        hashes=with_room(index.hashes, len(pairs), keep=n_used),
        slots=with_room(index.slots, 4 * len(pairs), keep=index.used[MASK] + 1),
        queue=with_room(index.queue, len(pairs), keep=index.used[N_QUEUED]),
    )
