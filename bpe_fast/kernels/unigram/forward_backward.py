"""Count how often each token is expected in the pieces of a lattice, over all their spellings."""

import math
from typing import NamedTuple

from bpe_fast.arrays import Float64s, Int32s, Int64s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, seldom, unsigned
from bpe_fast.kernels.unigram.lattice import Batch, Lattice, first_node, list_edges
from bpe_fast.kernels.unigram.matching import NONE

_TINY = 2.0**-256
_LEAST_UNSCALED = 2.0**-900  # a weight divided by this is still a float


class Sums(NamedTuple):
    """The working memory of `add_expected_counts`. Each is longer than a batch or any piece.

    Attributes:
        rests: The probability of the rest of the piece from each node on, over all its spellings.
        scales: That probability is really `rests[i] * _TINY ** scales[i]`, since for a long piece
            it is too small for a float.
        arrivals: How often a token is expected to end at each node, in all the occurrences.
            In a batch, this is kept divided by the node's rest.
    """

    rests: Float64s
    scales: Int32s
    arrivals: Float64s


@kernel
def add_expected_counts(
    lattice: Lattice,
    weights: Int64s,
    probabilities: Float64s,
    batch: Batch,
    sums: Sums,
    counts: Int64s,
) -> None:
    """Add how often each token is expected in the pieces to `counts`, by forward-backward.

    Piece p occurs `weights[p]` times. What a token gets at each edge is rounded to an integer, so
    that the order of adding cannot matter. The weights should be scaled up to allow for that.
    """
    rests, _, arrivals = sums
    first = 0
    while first < len(weights):
        stop, n_edges = list_edges(lattice, first, batch)
        n_nodes = first_node(lattice, first, stop)
        rests[:n_nodes], arrivals[:n_nodes] = 0.0, 0.0
        for piece in range(first, stop):
            rests[unsigned(first_node(lattice, first, piece + 1) - 1)] = 1.0
        _walk_back(batch, n_edges, probabilities, rests)
        needs_scales = stop == first  # as the piece is long
        for piece in range(first, stop):
            node = unsigned(first_node(lattice, first, piece))
            arrivals[node] = weights[unsigned(piece)] / rests[node]
            needs_scales |= rests[node] < _LEAST_UNSCALED
        if seldom(needs_scales):
            stop = max(stop, first + 1)
            for piece in range(first, stop):
                _count_with_scales(lattice, piece, weights[piece], probabilities, sums, counts)
        else:
            _walk_forth(batch, n_edges, probabilities, sums, counts)
        first = stop


@inline
def _walk_back(batch: Batch, n_edges: int, probabilities: Float64s, rests: Float64s) -> None:
    """Fill the rests of a batch, which start as 1 at the ends of pieces, and as 0 elsewhere."""
    for done in range(n_edges):
        edge = unsigned(n_edges - 1 - done)
        rests[batch.starts[edge]] += probabilities[batch.tokens[edge]] * rests[batch.ends[edge]]


@inline
def _walk_forth(
    batch: Batch, n_edges: int, probabilities: Float64s, sums: Sums, counts: Int64s
) -> None:
    """Count the tokens of a batch, given its rests and the arrivals at the starts of pieces."""
    for edge in range(n_edges):
        token, end = batch.tokens[edge], batch.ends[edge]
        arriving = sums.arrivals[batch.starts[edge]] * probabilities[token]
        sums.arrivals[end] += arriving
        counts[token] += int(arriving * sums.rests[end] + 0.5)


@kernel
def _count_with_scales(
    lattice: Lattice, piece: int, weight: int, probabilities: Float64s, sums: Sums, counts: Int64s
) -> None:
    """Add the expected counts of one piece, which may be of any length and probability."""
    keep_loops_plain()
    longest, offsets, shorter, lengths = lattice
    rests, scales, arrivals = sums
    start, size = offsets[piece], offsets[piece + 1] - offsets[piece]
    _sum_rests(lattice, start, size, probabilities, sums)
    arrivals[0] = weight
    for place in range(size):
        token, scale = longest[unsigned(start + place)], scales[unsigned(place)]
        share = arrivals[unsigned(place)] * (1 / rests[unsigned(place)])
        while token != NONE:
            end = unsigned(place + lengths[unsigned(token)])
            rest = _scaled(rests[end], scales[end] - scale)
            expected = share * (probabilities[unsigned(token)] * rest)
            arrivals[end] += expected
            counts[unsigned(token)] += int(expected + 0.5)
            token = shorter[unsigned(token)]


@inline
def _sum_rests(
    lattice: Lattice, start: int, size: int, probabilities: Float64s, sums: Sums
) -> None:
    """Fill `rests` and `scales` for the piece of `size` bytes at `start`, and clear `arrivals`."""
    longest, _, shorter, lengths = lattice
    rests, scales, arrivals = sums
    rests[size], scales[size], scale = 1.0, 0, 0
    for place in range(size - 1, -1, -1):
        token, total = longest[unsigned(start + place)], 0.0
        while token != NONE:
            end = unsigned(place + lengths[unsigned(token)])
            if seldom(scales[end] < scale):
                total, scale = _scaled(total, scale - scales[end]), scales[end]
            total += probabilities[unsigned(token)] * _scaled(rests[end], scales[end] - scale)
            token = shorter[unsigned(token)]
        if seldom(total < _TINY):
            total, scale = total / _TINY, scale + 1
        rests[unsigned(place)], scales[unsigned(place)] = total, scale
        arrivals[unsigned(place + 1)] = 0.0


@inline
def _scaled(value: float, scale: int) -> float:
    return value * math.pow(_TINY, scale) if seldom(scale != 0) else value
