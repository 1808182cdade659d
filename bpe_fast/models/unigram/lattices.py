"""Build the lattices of pieces under a vocabulary, and call the kernels that walk them.

A vocabulary is here a `Strings` of distinct tokens, of which the first 256 are the bytes.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from bpe_fast.arrays import (
    Bools,
    Float64s,
    IdRows,
    Int64s,
    Integers,
    Ragged,
    Strings,
    UInt8s,
    offsets_of,
    power_of_two,
    read_only,
    zeros,
)
from bpe_fast.kernels.unigram.lattice import Lattice, Sums, add_expected_counts, best_paths
from bpe_fast.kernels.unigram.matching import NONE, Matcher, build_matcher, match_longest
from bpe_fast.parallel import interruptible, map_in_order

_BLOCK_BYTES = 1 << 17

Result = TypeVar("Result")


class TokenFinder:
    """Finds where the tokens of one vocabulary stand in pieces. Threads may share it."""

    def __init__(self, tokens: Strings) -> None:
        text, offsets = tokens
        self._lengths = np.diff(offsets).astype(np.int32)
        self._shorter = np.full(len(self._lengths), NONE, np.int32)
        most_states = int(offsets[-1]) - len(self._lengths) + 256
        fallbacks, longest = np.empty((2, most_states), np.int32)
        fallbacks[:256], longest[:256] = NONE, np.arange(256)
        moves = zeros((power_of_two(most_states * 5 // 4), 2), np.int64)
        self._matcher = Matcher(moves, fallbacks, longest)
        longest_first, states = np.argsort(-self._lengths), text[offsets[1:] - 1].astype(np.int64)
        build_matcher(read_only(text), offsets, longest_first, states, self._matcher, self._shorter)

    def lattice(self, pieces: Ragged[UInt8s, Integers], threads: int | None = 1) -> Lattice:
        """Return the lattice of some pieces."""
        text, offsets = read_only(pieces.values), pieces.offsets.astype(np.int64)
        lattice = Lattice(np.empty(offsets[-1], np.int32), offsets, self._shorter, self._lengths)

        def match(block: Lattice, _: slice) -> None:
            match_longest(self._matcher, text, block.offsets, block.longest)

        list(_map_blocks(lambda: match, lattice, threads))
        return lattice


def best_spellings(
    lattice: Lattice, scores: Int64s, dtype: type[np.uint16 | np.uint32] = np.uint32
) -> IdRows:
    """Return a row for each piece, with the tokens whose scores have the highest sum."""
    offsets, room = lattice.offsets, _room(lattice)
    ids, id_offsets = np.empty(offsets[-1] - offsets[0], dtype), np.zeros(len(offsets), np.int64)
    best_paths(lattice, scores, np.empty(room, np.int64), np.empty(room, np.int32), ids, id_offsets)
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
        add_expected_counts(block, weights[own], probabilities, sums, counts)

    return _summed(add, lattice, threads)


def with_tokens(lattice: Lattice, is_kept: Bools) -> Lattice:
    """Return the lattice with only some tokens, which are numbered anew. The bytes must be kept."""
    heirs = np.where(is_kept, np.arange(len(is_kept)), lattice.shorter)
    while not is_kept[heirs].all():  # until each token has its longest prefix that is kept
        heirs = heirs[heirs]
    numbers = (np.cumsum(is_kept, dtype=np.int32) - 1)[heirs]
    shorter = np.where(lattice.shorter == NONE, NONE, numbers[lattice.shorter])[is_kept]
    return Lattice(numbers[lattice.longest], lattice.offsets, shorter, lattice.lengths[is_kept])


def with_pieces(lattice: Lattice, is_kept: Bools) -> Lattice:
    """Return the lattice of only some of its pieces."""
    sizes = np.diff(lattice.offsets)
    longest = lattice.longest[np.repeat(is_kept, sizes)]
    return lattice._replace(longest=longest, offsets=offsets_of(sizes[is_kept]))


def _room(lattice: Lattice) -> int:
    return int(np.diff(lattice.offsets).max(initial=0)) + 1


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


def _map_blocks(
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
