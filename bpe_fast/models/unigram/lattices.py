"""Build the lattices of pieces under a vocabulary, and call the kernels that walk them.

A vocabulary is here a `Strings` of distinct tokens, of which the first 256 are the bytes.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from bpe_fast.arrays import (
    PADDING,
    Bools,
    Float64s,
    IdRows,
    Int32s,
    Int64s,
    Integers,
    Ragged,
    Strings,
    UInt8s,
    offsets_of,
    padded,
    read_only,
    zeros,
)
from bpe_fast.errors import InputError
from bpe_fast.kernels.unigram.forward_backward import Sums, add_expected_counts
from bpe_fast.kernels.unigram.lattice import BATCH_NODES, SHORT, Batch, Lattice
from bpe_fast.kernels.unigram.matching import (
    FALLBACK,
    LANES,
    LONGEST,
    NONE,
    PARENT,
    ROOT,
    Growth,
    build_matcher,
    match_longest,
)
from bpe_fast.kernels.unigram.viterbi import Paths, best_paths
from bpe_fast.parallel import interruptible, map_in_order

_BLOCK_BYTES = 1 << 17
_MOST_STATES = (1 << 31) - 1  # they are numbered in int32


class TokenFinder:
    """Finds where the tokens of one vocabulary stand in pieces. Threads may share it."""

    def __init__(self, tokens: Strings) -> None:
        text, offsets = tokens
        self._lengths = np.diff(offsets).astype(np.int32)
        self._shorter = np.full(len(self._lengths), NONE, np.int32)
        n_rows, n_used = int(offsets[-1]) + 1024, 0  # which is too few only if states leave gaps
        while not n_used:
            if n_rows > _MOST_STATES:
                raise InputError(
                    f"the tokens come to {offsets[-1]:,} bytes, which is too many to match: "
                    "train with max_token_length, or with min_frequency=2"
                )
            states, growth = _states_of_bytes(n_rows), _growth(tokens)
            n_used = build_matcher(read_only(text), offsets, growth, states, self._shorter)
            n_rows *= 2
        self._states = states[:n_used]

    def lattice(self, pieces: Ragged[UInt8s, Integers], threads: int | None = 1) -> Lattice:
        """Return the lattice of some pieces."""
        text, offsets = read_only(pieces.values), pieces.offsets.astype(np.int64)
        longest = np.zeros(offsets[-1] + PADDING, np.int32)
        lattice = Lattice(longest, offsets, self._shorter, self._lengths)

        def match(block: Lattice, _: slice) -> None:
            lanes = np.empty((LANES, 3), np.int64)
            match_longest(self._states, text, block.offsets, lanes, longest)

        list(_map_blocks(lambda: match, lattice, threads))
        return lattice


def _states_of_bytes(n_rows: int) -> Int32s:
    """Return the states of a matcher that knows only the bytes."""
    states = zeros((n_rows, 4), np.int32)
    states[ROOT + 1 :, PARENT] = NONE
    states[: ROOT + 1, PARENT] = states[:256, FALLBACK] = ROOT
    states[:256, LONGEST] = np.arange(256)
    return states


def _growth(tokens: Strings) -> Growth:
    text, offsets = tokens
    last_bytes = text[offsets[1:] - 1]
    reached = last_bytes.astype(np.int32)
    return Growth(np.argsort(-np.diff(offsets)), reached, np.empty_like(reached), last_bytes)


def best_spellings(
    lattice: Lattice, scores: Int64s, dtype: type[np.uint16 | np.uint32] = np.uint32
) -> IdRows:
    """Return a row for each piece, with the tokens whose scores have the highest sum."""
    offsets, room = lattice.offsets, _room(lattice)
    ids, id_offsets = np.empty(offsets[-1] - offsets[0], dtype), np.zeros(len(offsets), np.int64)
    paths = Paths(np.empty(room, np.int64), np.empty(room, np.int32))
    best_paths(lattice, scores, _batch(), paths, ids, id_offsets)
    return Ragged(ids[: id_offsets[-1]], id_offsets)


def best_counts(lattice: Lattice, weights: Int64s, scores: Int64s, threads: int | None) -> Int64s:
    """Return how often each token is in the best spellings. Piece p occurs `weights[p]` times."""

    def add(block: Lattice, own: slice, counts: Int64s) -> None:
        add_counts(best_spellings(block, scores), weights[own], counts)

    return _summed(add, lattice, threads)


def add_counts(rows: Ragged[Integers, Int64s], weights: Int64s, counts: Int64s) -> None:
    """Add the weight of each row to the count of every token in it."""
    np.add.at(counts, rows.values, np.repeat(weights, np.diff(rows.offsets)))


def expected_counts(
    lattice: Lattice, weights: Int64s, probabilities: Float64s, threads: int | None
) -> Int64s:
    """Return how often each token is expected, if each spelling is as likely as its tokens are."""

    def add(block: Lattice, own: slice, counts: Int64s) -> None:
        room = _room(block)
        sums = Sums(np.empty(room), np.empty(room, np.int32), np.empty(room))
        add_expected_counts(block, weights[own], probabilities, _batch(), sums, counts)

    return _summed(add, lattice, threads)


def with_tokens(lattice: Lattice, is_kept: Bools, threads: int | None) -> Lattice:
    """Turn a lattice into one with only some tokens, which are numbered anew. It is used up.

    The bytes must be kept.
    """
    heirs = np.where(is_kept, np.arange(len(is_kept)), lattice.shorter)
    while not is_kept[heirs].all():  # until each token has its longest prefix that is kept
        heirs = heirs[heirs]
    numbers = (np.cumsum(is_kept, dtype=np.int32) - 1)[heirs]

    def renumber(block: Lattice, _: slice) -> None:
        longest = block.longest[block.offsets[0] : block.offsets[-1]]
        longest[:] = numbers.take(longest)

    list(_map_blocks(lambda: renumber, lattice, threads))
    kept = np.flatnonzero(is_kept)
    shorter = numbers.take(lattice.shorter.take(kept))
    shorter[:256] = NONE
    return Lattice(lattice.longest, lattice.offsets, shorter, lattice.lengths.take(kept))


def with_pieces(lattice: Lattice, is_kept: Bools) -> Lattice:
    """Return the lattice of only some of its pieces."""
    sizes = np.diff(lattice.offsets)
    longest = padded(lattice.longest[:-PADDING][np.repeat(is_kept, sizes)])
    return lattice._replace(longest=longest, offsets=offsets_of(sizes[is_kept]))


def _room(lattice: Lattice) -> int:
    """Return how many nodes a batch or a long piece may have."""
    return int(np.diff(lattice.offsets).max(initial=BATCH_NODES)) + 1


def _batch() -> Batch:
    # As one array, they would get huge pages, which cost more to clear than a block to walk.
    starts, ends, tokens = (np.empty(BATCH_NODES * SHORT, np.uint32) for _ in range(3))
    return Batch(np.empty(BATCH_NODES + PADDING, np.int32), starts, ends, tokens)


def _summed(
    add: Callable[[Lattice, slice, Int64s], None], lattice: Lattice, threads: int | None
) -> Int64s:
    """Have `add` count the tokens of each block into its thread's own array, and sum those."""
    by_thread: list[Int64s] = []

    def new_worker() -> Callable[[Lattice, slice], None]:
        by_thread.append(counts := np.zeros(len(lattice.lengths), np.int64))
        return lambda block, own: add(block, own, counts)

    list(_map_blocks(new_worker, lattice, threads))
    return np.sum(by_thread, axis=0)


def _map_blocks[Result](
    new_worker: Callable[[], Callable[[Lattice, slice], Result]],
    lattice: Lattice,
    threads: int | None,
) -> Iterator[Result]:
    """Apply workers in threads to runs of pieces, each given as a lattice and as a slice."""
    offsets = lattice.offsets
    firsts = offsets.searchsorted(np.arange(0, offsets[-1], _BLOCK_BYTES)).tolist()

    def new_waiter() -> Callable[[tuple[int, int]], Result]:
        worker = new_worker()

        def work(run: tuple[int, int]) -> Result:
            first, end = run
            block = lattice._replace(offsets=offsets[first : end + 1])
            n_bytes = offsets[end] - offsets[first]
            return interruptible(n_bytes, lambda: worker(block, slice(first, end)))

        return work

    return map_in_order(new_waiter, pairwise([*firsts, len(offsets) - 1]), threads)
