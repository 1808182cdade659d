"""From counted pieces to merges: sets up the trainer's arrays and drives its kernels."""

from functools import partial

import numpy as np

from bpe_fast.buffers import id_dtype, power_of_two, with_room
from bpe_fast.byte_spelling import HUGGING_FACE_IDS
from bpe_fast.counting import PieceCounts
from bpe_fast.kernels.byte_pairs import index_byte_pairs
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.merge import RUN, Neighbours, learn_merges
from bpe_fast.kernels.pair_index import N_PAIRS, N_QUEUED, PairIndex
from bpe_fast.kernels.pair_table import insert_rows
from bpe_fast.kernels.symbols import CELL, Symbols
from bpe_fast.options import Options
from bpe_fast.parallel import interruptible
from bpe_fast.progress import progress_bar
from bpe_fast.vocabulary import check_total_length

MAX_POSITIONS = (1 << 32) - 1  # sites are uint32


def merges_from(
    pieces: PieceCounts, n_wanted: int, given: Array, options: Options, progress: bool
) -> Array:
    """The first `n_wanted` merges, or all that there are. The first of them are `given`."""
    lengths = np.diff(pieces.offsets)
    n_byte_pairs = int(lengths.sum()) - len(lengths)
    merges = np.zeros((min(n_wanted, len(given) + n_byte_pairs), 2), np.int32)
    merges[: len(given)] = given
    if len(merges) == len(given):
        return merges
    symbols = _blank_symbols(lengths, gap=256 + len(merges))
    max_length = options.max_token_length or MAX_POSITIONS
    whole_tokens = pieces.counts[(lengths > 1) & (lengths <= max_length)]
    min_merged = max(options.min_frequency, _lowest_possible_count(whole_tokens, len(merges)))
    index = PairIndex(
        pairs=np.zeros((0, 4), np.int64),
        # Each site merged takes one pair of bytes away, and lists at most two new sites. Pages
        # that are never written cost no memory.
        sites=np.empty(4 * n_byte_pairs + 1, np.uint32),
        queue=np.zeros((0, 3), np.int64),
        used=np.zeros(3, np.int64),
        tie_order=_tie_order(options, symbols.gap),
        min_count=1 if len(given) else min_merged,  # a given pair may be as rare as it likes
        min_merged=min_merged,
        max_length=max_length,
    )
    index = _with_room_for(index, min(n_byte_pairs, 256 * 256))
    tallies = np.zeros((256 * 256, 2), np.int64)
    interruptible(n_byte_pairs, partial(index_byte_pairs, index, symbols, *pieces, tallies))
    sides = _neighbours(symbols, n_byte_pairs), _neighbours(symbols, n_byte_pairs)
    n_merges, pairs_left = 0, True
    with progress_bar(progress, "Merging", " merges", len(merges)) as bar:
        while pairs_left and n_merges < len(merges):
            index = _with_room_for(index, 2 * (256 + n_merges) + 2)
            step = partial(learn_merges, index, symbols, *sides, merges, n_merges, len(given))
            n_merges, pairs_left = interruptible(n_byte_pairs, step)
            bar.update(n_merges - bar.n)
    check_total_length(symbols.lengths[: 256 + n_merges])
    return merges[:n_merges]


def _tie_order(options: Options, n_tokens: int) -> Array:
    if options.ties == "first":
        return np.zeros(0, np.int64)
    return np.concatenate([HUGGING_FACE_IDS, np.arange(256, n_tokens)])


def _lowest_possible_count(counts: Array, n_merges: int) -> int:
    """A count that each of the first n merges reaches: that of the nth most frequent piece.

    Before any of them there are fewer than n merged tokens, so one of the n most frequent pieces
    that could become one is not yet a single token, and its pairs are at least as frequent as it.
    """
    return int(np.partition(counts, -n_merges)[-n_merges]) if n_merges <= len(counts) else 1


def _blank_symbols(lengths: Array, gap: int) -> Symbols:
    n_cells = 1 + int((lengths // CELL + 1).sum())
    if n_cells * CELL > MAX_POSITIONS:
        raise ValueError("the distinct pieces come to over 4 GiB: train on a sample of the text")
    return Symbols(
        tokens=np.full(n_cells * CELL, gap, id_dtype(gap + 1)),
        weights=np.zeros(n_cells, np.int64),
        lengths=np.ones(gap + 1, np.uint32),
        gap=gap,
    )


def _neighbours(symbols: Symbols, most_sites: int) -> Neighbours:
    return Neighbours(
        at_site=np.empty(most_sites, symbols.tokens.dtype),
        tallies=np.zeros((symbols.gap + 1, 2), np.int64),
        firsts=np.empty(symbols.gap + 2, np.uint32),
        run=np.empty(RUN, np.uint32),
    )


def _with_room_for(index: PairIndex, n_new_pairs: int) -> PairIndex:
    """The pair table stays at most half full."""
    n_rows = 2 * (index.used[N_PAIRS] + n_new_pairs)
    if n_rows <= len(index.pairs):
        return index
    pairs = np.zeros((power_of_two(n_rows), 4), np.int64)
    insert_rows(pairs, index.pairs)
    queue = with_room(index.queue, len(pairs) // 2, keep=index.used[N_QUEUED])
    return index._replace(pairs=pairs, queue=queue)
