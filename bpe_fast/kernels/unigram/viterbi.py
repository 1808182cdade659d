"""Find the best way to spell each piece of a lattice, by Viterbi's algorithm."""

from typing import NamedTuple

from bpe_fast.arrays import Ids, Int32s, Int64s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import either, keep_loops_plain, unsigned
from bpe_fast.kernels.unigram.lattice import Batch, Lattice, first_node, list_edges
from bpe_fast.kernels.unigram.matching import NONE

_WORST = -(1 << 63)


class Paths(NamedTuple):
    """The best way so far to each node. The arrays are longer than a batch, and than any piece.

    Attributes:
        totals: The sum of the scores of its tokens.
        lasts: Its last token.
    """

    totals: Int64s
    lasts: Int32s


@kernel
def best_paths(
    lattice: Lattice, scores: Int64s, batch: Batch, paths: Paths, ids: Ids, id_offsets: Int64s
) -> None:
    """Spell each piece in the tokens whose scores have the highest sum.

    Of equal spellings, the one with the longest last token wins, and so on towards the front.
    `ids` has room for a token a byte, and `id_offsets[0]` is 0.
    """
    first = 0
    while first < len(lattice.offsets) - 1:
        stop, n_edges = list_edges(lattice, first, batch)
        is_long, stop = stop == first, max(stop, first + 1)
        paths.totals[: first_node(lattice, first, stop)] = _WORST
        for piece in range(first, stop):
            paths.totals[unsigned(first_node(lattice, first, piece))] = 0
        if is_long:
            _try_edges_of(lattice, first, scores, paths)
        for edge in range(n_edges):
            _try_edge(batch.starts[edge], batch.ends[edge], batch.tokens[edge], scores, paths)
        _write_paths(lattice, first, stop, paths.lasts, ids, id_offsets)
        first = stop


@inline
def _try_edge(start: int, end: int, token: int, scores: Int64s, paths: Paths) -> None:
    """Take an edge as the way to its end, if that is better than the best so far."""
    total, best = paths.totals[start] + scores[token], paths.totals[end]
    paths.lasts[end] = either(total > best, token, paths.lasts[end])
    paths.totals[end] = either(total > best, total, best)


@inline
def _try_edges_of(lattice: Lattice, piece: int, scores: Int64s, paths: Paths) -> None:
    """Try all the edges of one piece, without listing them."""
    for node, token in enumerate(
        lattice.longest[lattice.offsets[piece] : lattice.offsets[piece + 1]]
    ):
        while token != NONE:
            end = node + lattice.lengths[unsigned(token)]
            _try_edge(unsigned(node), unsigned(end), unsigned(token), scores, paths)
            token = lattice.shorter[unsigned(token)]


@kernel
def _write_paths(
    lattice: Lattice, first: int, stop: int, lasts: Int32s, ids: Ids, id_offsets: Int64s
) -> None:
    """Write the best spellings of a batch's pieces to `ids`, and their ends to `id_offsets`."""
    keep_loops_plain()
    end = id_offsets[first]
    for piece in range(first, stop):
        start, node = end, first_node(lattice, first, piece + 1) - 1
        while node > first_node(lattice, first, piece):
            ids[unsigned(end)] = token = lasts[unsigned(node)]
            node -= lattice.lengths[unsigned(token)]
            end += 1
        for step in range((end - start) >> 1):
            left, right = unsigned(start + step), unsigned(end - 1 - step)
            ids[left], ids[right] = ids[right], ids[left]
        id_offsets[unsigned(piece + 1)] = end
