"""Hold the text that the trainer rewrites: the distinct pieces end to end, in first-seen order.

There is a position for each byte. A token is written at its first and its last position, so that
its neighbours on both sides are one step away. A position where a token once started, and none does
now, holds a younger token. So whether a pair still starts at a position is checked by reading just
two positions.
"""

from typing import NamedTuple

from bpe_fast.arrays import Ids, Int64s, UInt32s
from bpe_fast.kernels.jit import inline
from bpe_fast.kernels.machine import unsigned

CELL = 8  # a piece starts at a multiple of this, so one weight serves that many positions


class Tape(NamedTuple):
    """The distinct pieces of a corpus as tokens, which each merge rewrites in place.

    Attributes:
        tokens: A token for each position, with `gap` before, between and after the pieces.
        weights: `weights[position // CELL]` is how often the piece there occurs in the corpus.
        lengths: The length in bytes of each token, and 1 for `gap`.
        gap: A number that no real token has, which keeps merges from crossing pieces.
    """

    tokens: Ids
    weights: Int64s
    lengths: UInt32s
    gap: int


@inline
def weight_at(tape: Tape, position: int) -> int:
    """Return how often the piece at this position occurs in the corpus."""
    return tape.weights[unsigned(position) // unsigned(CELL)]


@inline
def holds_pair(tape: Tape, site: int, left: int, right: int, left_length: int) -> bool:
    """Return whether the pair `left`, `right`, which once started at `site`, still does.

    `left_length` is the length of the token `left` in bytes.
    """
    second = unsigned(site + left_length)
    return (tape.tokens[unsigned(site)] == left) & (tape.tokens[second] == right)
