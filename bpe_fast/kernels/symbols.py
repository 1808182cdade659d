"""The text that the trainer rewrites: the distinct pieces end to end, in first-seen order.

There is a position for each byte. A token is written at its first and its last position, so that
its neighbours on both sides are one step away. A position inside a token holds a leftover: an id
that is younger than any token that ever started there, or one that never started there.
"""

from typing import NamedTuple

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import unsigned

CELL = 8  # a piece starts at a multiple of this, so one weight serves that many positions


class Symbols(NamedTuple):
    tokens: Array  # [position]; `gap` before, between and after the pieces
    weights: Array  # [position // CELL] how often the piece there occurs in the text
    lengths: Array  # [token] in bytes; 1 for `gap`
    gap: int  # an id that no token has


@kernel
def lay_out(symbols: Symbols, data: Array, offsets: Array, counts: Array) -> None:
    """Write the pieces into `symbols`, which comes filled with gaps."""
    cell = 1
    for piece in range(len(counts)):
        piece_bytes = data[offsets[piece] : offsets[piece + 1]]
        for place, byte in enumerate(piece_bytes):
            symbols.tokens[unsigned(cell * CELL + place)] = byte
        for _ in range(len(piece_bytes) // CELL + 1):
            symbols.weights[cell] = counts[piece]
            cell += 1


@inline
def weight_at(symbols: Symbols, position: int) -> int:
    return symbols.weights[unsigned(position) // unsigned(CELL)]


@inline
def holds_pair(symbols: Symbols, site: int, left: int, right: int) -> bool:
    """Whether a site at which this pair once started still holds it."""
    second = unsigned(site + symbols.lengths[left])
    return (symbols.tokens[unsigned(site)] == left) & (symbols.tokens[second] == right)
