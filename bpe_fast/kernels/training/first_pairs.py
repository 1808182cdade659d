"""Set the trainer up: lay the pieces out, and index the pairs that they hold before any merge.

Both kernels take `tallies`, an (n, 3) array with a row for each pair: its KEY, and then a tally as
`pair_index` describes it. If `width` is not 0, the pair (left, right) has the row
`left * width + right`. If it is 0, `tallies` is a hash table as in `pair_table`.
"""

from bpe_fast.arrays import Counted, Int64s, Integers
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import prefetch, signed, spread, unsigned
from bpe_fast.kernels.pair_table import EMPTY, KEY, find_row, pair_key, pair_of
from bpe_fast.kernels.training.pair_index import CURSOR, WEIGHT, PairIndex, add_site, open_pair
from bpe_fast.kernels.training.tape import CELL, Tape

_AHEAD = 48


@inline
def _row_of(tallies: Int64s, width: int, left: int, right: int) -> int:
    """Return the index of a pair's row in `tallies`."""
    return unsigned(left * width + right) if width else find_row(tallies, pair_key(left, right))


@inline
def _fetch_row(tallies: Int64s, width: int, tokens: Integers, place: int) -> None:
    """Prefetch the row of the pair that comes some way after `tokens[place]`, if it is hashed."""
    if not width and place + _AHEAD + 1 < len(tokens):
        key = pair_key(tokens[unsigned(place + _AHEAD)], tokens[unsigned(place + _AHEAD + 1)])
        prefetch(tallies[spread(key, len(tallies))], 0)


@kernel
def tally_first_pairs(pieces: Counted[Integers], tallies: Int64s, width: int) -> None:
    """Count each pair of adjacent tokens in the pieces into `tallies`, which comes as zeros.

    A pair's WEIGHT becomes its count in the corpus, and its CURSOR the number of positions in the
    distinct pieces at which it starts.
    """
    for piece, count in enumerate(pieces.counts):
        tokens = pieces.rows.values[pieces.rows.offsets[piece] : pieces.rows.offsets[piece + 1]]
        for place in range(len(tokens) - 1):
            _fetch_row(tallies, width, pieces.rows.values, pieces.rows.offsets[piece] + place)
            row = tallies[_row_of(tallies, width, tokens[place], tokens[place + 1])]
            row[KEY] = pair_key(tokens[place], tokens[place + 1])
            row[1 + WEIGHT] += count
            row[1 + CURSOR] += 1


@kernel
def index_first_pairs(
    index: PairIndex, tape: Tape, pieces: Counted[Integers], tallies: Int64s, width: int
) -> None:
    """Write the pieces into `tape`, and enter each pair and its positions in the empty `index`.

    `tape.tokens` comes filled with `tape.gap`, and `tallies` as `tally_first_pairs` left it. The
    index must have room for every pair that its rule allows.
    """
    # The sites of pairs that are left out are written here, and never read.
    spare = pieces.rows.offsets[-1] - len(pieces.counts)
    for row in tallies:
        if row[KEY] != EMPTY:
            left, right = pair_of(row[KEY])
            if not open_pair(index, tape, left, right, row[1:], signed(0)):
                row[1 + CURSOR] = spare
    position = CELL
    for piece, count in enumerate(pieces.counts):
        tokens = pieces.rows.values[pieces.rows.offsets[piece] : pieces.rows.offsets[piece + 1]]
        first_cell = position // CELL
        for place, token in enumerate(tokens):
            _fetch_row(tallies, width, pieces.rows.values, pieces.rows.offsets[piece] + place)
            if place + 1 < len(tokens):
                row = tallies[_row_of(tallies, width, token, tokens[place + 1])]
                add_site(index.sites, row[1:], position)
            tape.tokens[unsigned(position)] = token
            position += tape.lengths[token]
            tape.tokens[unsigned(position - 1)] = token
        for cell in range(first_cell, position // CELL + 1):
            tape.weights[cell] = count
        position = (position // CELL + 1) * CELL
