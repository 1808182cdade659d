"""Walk all the ways to spell pieces in tokens: to find the best, or to count their tokens.

Every byte is a token, so every place in a piece can be reached, and leads on to its end.
"""

import math
from typing import NamedTuple

from bpe_fast.arrays import Float64s, Ids, Int32s, Int64s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import either, keep_loops_plain, seldom, unsigned
from bpe_fast.kernels.unigram.matching import NONE

_WORST = -(1 << 63)
_TINY = 2.0**-256


class Lattice(NamedTuple):
    """The tokens that start at each byte of some pieces.

    They are all prefixes of the longest of them, so a byte needs to hold only that one.

    Attributes:
        longest: For each byte, the longest token that starts there and stays within the piece.
        offsets: Piece p has the bytes from `offsets[p]` to `offsets[p + 1]`.
        shorter: For each token, the longest token that is a proper prefix of it, or NONE.
        lengths: The length of each token in bytes.
    """

    longest: Int32s
    offsets: Int64s
    shorter: Int32s
    lengths: Int32s


@kernel
def best_paths(
    lattice: Lattice, scores: Int64s, totals: Int64s, lasts: Int32s, ids: Ids, id_offsets: Int64s
) -> None:
    """Spell each piece in the tokens whose scores have the highest sum, by Viterbi's algorithm.

    Of equal spellings, the one with the longest last token wins, and so on towards the front.
    `ids` has room for a token a byte, and `id_offsets[0]` is 0. `totals` and `lasts` are working
    memory, longer than any piece: the best sum up to each place, and the token that ends there.
    """
    keep_loops_plain()
    longest, offsets, shorter, lengths = lattice
    for piece in range(len(offsets) - 1):
        start, size = offsets[piece], offsets[piece + 1] - offsets[piece]
        totals[0] = 0
        for place in range(size):
            totals[unsigned(place + 1)] = _WORST
        for place in range(size):
            token, so_far = longest[unsigned(start + place)], totals[unsigned(place)]
            while token != NONE:
                end = unsigned(place + lengths[unsigned(token)])
                total = so_far + scores[unsigned(token)]
                lasts[end] = either(total > totals[end], token, lasts[end])
                totals[end] = either(total > totals[end], total, totals[end])
                token = shorter[unsigned(token)]
        id_offsets[piece + 1] = _write_path(lasts, lengths, size, ids, id_offsets[piece])


@inline
def _write_path(lasts: Int32s, lengths: Int32s, place: int, ids: Ids, first: int) -> int:
    """Write the tokens that lead up to `place` to `ids[first:]`, and return where they end."""
    end = first
    while place:
        ids[unsigned(end)] = token = lasts[unsigned(place)]
        place -= lengths[unsigned(token)]
        end += 1
    for step in range((end - first) >> 1):
        left, right = unsigned(first + step), unsigned(end - 1 - step)
        ids[left], ids[right] = ids[right], ids[left]
    return end


class Sums(NamedTuple):
    """The working memory of `add_expected_counts`. Each array is longer than any piece.

    Attributes:
        rests: The probability of the rest of the piece from each place on, over all its spellings.
        scales: That probability is really `rests[i] * _TINY ** scales[i]`, since for a long piece
            it is too small for a float.
        arrivals: How often a token is expected to end at each place, in all the occurrences.
    """

    rests: Float64s
    scales: Int32s
    arrivals: Float64s


@kernel
def add_expected_counts(
    lattice: Lattice, weights: Int64s, probabilities: Float64s, sums: Sums, counts: Int64s
) -> None:
    """Add how often each token is expected in the pieces to `counts`, by forward-backward.

    Piece p occurs `weights[p]` times. What a token gets at each place is rounded to an integer, so
    that the order of adding cannot matter. The weights should be scaled up to allow for that.
    """
    keep_loops_plain()
    longest, offsets, shorter, lengths = lattice
    rests, scales, arrivals = sums
    for piece in range(len(offsets) - 1):
        start, size = offsets[piece], offsets[piece + 1] - offsets[piece]
        _sum_rests(lattice, start, size, probabilities, sums)
        arrivals[0] = weights[piece]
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
