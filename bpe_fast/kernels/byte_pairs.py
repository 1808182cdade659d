"""Set the trainer up: lay the pieces out as bytes, and index their pairs."""

from bpe_fast.kernels.jit import Array, kernel
from bpe_fast.kernels.machine import signed, unsigned
from bpe_fast.kernels.pair_index import CURSOR, WEIGHT, PairIndex, add_site, open_pair
from bpe_fast.kernels.symbols import CELL, Symbols


@kernel
def index_byte_pairs(
    index: PairIndex, symbols: Symbols, data: Array, offsets: Array, counts: Array, tallies: Array
) -> None:
    """Fill the empty index, and `symbols`, which comes as gaps. Piece p is
    `data[offsets[p] : offsets[p + 1]]`. `tallies[256 * left + right]` is zeroed scratch."""
    for piece, count in enumerate(counts):
        text = data[offsets[piece] : offsets[piece + 1]]
        for place in range(len(text) - 1):
            tally = tallies[256 * text[place] + text[place + 1]]
            tally[WEIGHT] += count
            tally[CURSOR] += 1
    spare = offsets[-1] - len(counts)  # past all lists: the sites of pairs left out go here, unread
    for pair in range(256 * 256):
        if not open_pair(index, symbols, pair // 256, pair % 256, tallies[pair], signed(0)):
            tallies[pair, CURSOR] = spare
    cell = 1
    for piece, count in enumerate(counts):
        text = data[offsets[piece] : offsets[piece + 1]]
        for place in range(len(text) - 1):
            symbols.tokens[unsigned(cell * CELL + place)] = text[place]
            add_site(index.sites, tallies[256 * text[place] + text[place + 1]], cell * CELL + place)
        symbols.tokens[cell * CELL + len(text) - 1] = text[-1]
        for _ in range(len(text) // CELL + 1):
            symbols.weights[cell] = count
            cell += 1
