"""Cut UTF-8 text into pieces by walking a state table, with no branch that depends on the text.

The walk leaves a *trail* with a move for each byte. Each move has a *mark*, which pushes or drops
*cuts*: the positions at which pieces start. `bpe_fast.pretokenization.automaton` describes that
stack. Here it is a bit for each byte, so that the marks of 64 bytes are applied at once.
"""

from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Bools, Int8s, Int64s, UInt8s, UInt32s, UInt64s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import (
    highest_bit,
    keep_apart,
    keep_loops_plain,
    lowest_bit,
    prefetch,
    signed,
    unsigned,
)
from bpe_fast.kernels.vectors import add_to_chunk, bits_where, load_chunk, store_chunk

ROW = 512  # elements in a row of the table: room for a mark, and then a move for each byte
INVALID = -1  # the text is not UTF-8

# A mark is `drop * DROP + back * BACK + push * PUSH`: pop `drop` cuts and then, if `push` is 1,
# push a cut `back` bytes before this one, at the start of its character.
PUSH, BACK, DROP, MARKS = 1, 2, 8, 256

_LONG_LANE, _SHORT_LANE = 8 * 64, 32  # bytes
STRETCH = 8 * _LONG_LANE  # bytes walked at a time, so that the trail stays in the fastest cache

# For each value of a byte, how many of its bits are set, and a chunk that starts with their places.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_N_SET = _BITS.sum(axis=1, dtype=np.uint8)
_PLACES = np.argsort(1 - _BITS, kind="stable").astype(np.uint32)


class ScanTable(NamedTuple):
    """A pre-tokenizer's pattern as a state machine that reads one byte at a time.

    A *move* is a multiple of ROW, which stands for a state, plus a mark. A state has a row for each
    mark with which it can be reached, so that a move and the next byte need only be added. A scan
    starts with the move 0. The last row is like the first, but waits for a character to start. A
    *symbol* is a class of characters that the pattern treats alike.

    Attributes:
        moves: `moves[move + byte]` is the next move.
        final_drop: `final_drop[move // ROW]` is how many cuts to pop if the text ends after that
            move, or INVALID if the text is then not UTF-8.
        symbol_of: The symbol of each code point.
        restart_pairs: A (symbols, symbols) array of whether a scan may start afresh between two
            characters, with no change to the pieces.
    """

    moves: UInt32s
    final_drop: Int8s
    symbol_of: UInt8s
    restart_pairs: Bools


@inline
def _read_symbol(table: ScanTable, text: UInt8s, position: int, stop: int) -> tuple[int, int]:
    """Return the symbol of the character at `position`, and the position after that character.

    The symbol is INVALID if the bytes there are not UTF-8.
    """
    lead = signed(text[position])
    length = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
    code_point = lead if length == 1 else lead & (0x7F >> length)
    if 0x80 <= lead < 0xC0 or lead >= 0xF8:
        return INVALID, position + 1
    for following in range(position + 1, position + length):
        if following >= stop or text[following] & 0xC0 != 0x80:
            return INVALID, following
        code_point = code_point << 6 | text[following] & 0x3F
    smallest = (0, 0, 0x80, 0x800, 0x10000)[length]
    if not smallest <= code_point < len(table.symbol_of):
        return INVALID, position + length
    return table.symbol_of[code_point], position + length


@kernel
def next_restart(table: ScanTable, text: UInt8s, position: int, stop: int) -> int:
    """Return a position after `position` at which splitting the text leaves its pieces unchanged.

    It is the first place between two characters for which `table.restart_pairs` is true, or `stop`
    if there is none before that.
    """
    before = INVALID
    while position < stop:
        symbol, end = _read_symbol(table, text, position, stop)
        if before != INVALID and symbol != INVALID and table.restart_pairs[before, symbol]:
            return position
        before, position = symbol, end
    return stop


@inline
def _step(moves: UInt32s, text: UInt8s, trail: UInt32s, position: int, last_move: int) -> int:
    """Return the move for the byte `text[position]`, and write it to `trail[position]`.

    `last_move` is that for the byte before, or 0 at the start.
    """
    move = signed(moves[unsigned(last_move + text[unsigned(position)])])
    trail[unsigned(position)] = move
    return move


@inline
def _correct(
    moves: UInt32s, text: UInt8s, trail: UInt32s, start: int, stop: int, move: int
) -> None:
    """Walk `text[start:stop]` again after `move`, until the walk meets the trail that is there."""
    keep_loops_plain()
    for position in range(start, stop):
        guess = signed(trail[unsigned(position)])
        move = _step(moves, text, trail, position, move)
        if move == guess:
            break


@inline
def _walk_lanes(moves: UInt32s, text: UInt8s, trail: UInt32s, length: int, move: int) -> int:
    """Walk the first eight *lanes* of `length` bytes each after `move`, and return the last move.

    Each look-up has to wait for the one before it, so the lanes are walked in step. All but the
    first have to guess their state. A wrong guess seldom outlasts a word, and is then corrected.
    """
    keep_loops_plain()
    b = c = d = e = f = g = h = len(moves) - ROW
    for position in range(length):
        prefetch(text, 8 * (position + length))
        move = _step(moves, text, trail, position, move)
        b = _step(moves, text, trail, position + length, b)
        c = _step(moves, text, trail, position + 2 * length, c)
        d = _step(moves, text, trail, position + 3 * length, d)
        e = _step(moves, text, trail, position + 4 * length, e)
        f = _step(moves, text, trail, position + 5 * length, f)
        g = _step(moves, text, trail, position + 6 * length, g)
        h = _step(moves, text, trail, position + 7 * length, h)
    for start in range(length, 8 * length, length):
        _correct(moves, text, trail, start, start + length, signed(trail[start - 1]))
    return signed(trail[8 * length - 1])


@kernel
def _walk_stretch(moves: UInt32s, text: UInt8s, trail: UInt32s, move: int) -> None:
    keep_apart()
    keep_loops_plain()
    _walk_lanes(moves, text, trail, _LONG_LANE, move)


@inline
def _walk(moves: UInt32s, text: UInt8s, trail: UInt32s, move: int) -> None:
    """Write the trail of up to STRETCH bytes, which follow `move`."""
    if len(text) == STRETCH:
        _walk_stretch(moves, text, trail, move)
        return
    in_lanes = len(text) - len(text) % (8 * _SHORT_LANE)
    for start in range(0, in_lanes, 8 * _SHORT_LANE):
        move = _walk_lanes(moves, text[start:], trail[start:], _SHORT_LANE, move)
    for position in range(in_lanes, len(text)):
        move = _step(moves, text, trail, position, move)


@inline
def _drop(cuts: UInt64s, position: int, count: int) -> None:
    """Remove the last `count` cuts before `position`. Drops have the same effect in any order."""
    keep_loops_plain()
    word, below = 1 + position // 64, (unsigned(1) << unsigned(position % 64)) - unsigned(1)
    for _ in range(count):
        while not cuts[word] & below:
            word, below = word - 1, ~unsigned(0)
        cuts[word] ^= unsigned(1) << unsigned(highest_bit(cuts[word] & below))


@inline
def _apply_marks(trail: UInt32s, size: int, origin: int, cuts: UInt64s) -> None:
    """Apply the marks of `trail[:size]`, which belong to the bytes from position `origin` on."""
    for first in range(0, size, 64):
        present = ~unsigned(0) >> unsigned(max(first + 64 - size, 0))
        here = earlier = unsigned(0)
        for back in range(4):
            pushes = bits_where(trail, first, DROP - 1, back * BACK + PUSH) & present
            here |= pushes >> unsigned(back)
            earlier |= pushes << unsigned(1) << unsigned(63 - back)
        # Nearly every drop takes back the cut before the last byte, as in a run of spaces.
        simple = bits_where(trail, first, MARKS - 1 - PUSH, DROP) & present & here << unsigned(1)
        word = unsigned(origin + first) // unsigned(64)
        cuts[word] |= earlier
        cuts[word + unsigned(1)] = here ^ simple >> unsigned(1)
        others = ~bits_where(trail, first, MARKS - DROP, 0) & present ^ simple
        while others:
            position = first + lowest_bit(others)
            mark = signed(trail[position]) % ROW
            _drop(cuts, origin + position - mark % DROP // BACK, mark // DROP)
            others &= others - unsigned(1)


@inline
def _list_cuts(cuts: UInt64s, size: int, offsets: UInt32s) -> int:
    """Write the positions of the cuts in `size` bytes to `offsets`, and return their number."""
    n_cuts = 0
    for first in range(0, size, 64):
        bits = cuts[unsigned(first) // unsigned(64) + unsigned(1)]
        for shift in range(0, 64, 8):
            byte = bits >> unsigned(shift) & unsigned(0xFF)
            places = load_chunk(_PLACES, signed(byte) * 8)
            store_chunk(offsets, n_cuts, add_to_chunk(places, first + shift))
            n_cuts += _N_SET[byte]
    return n_cuts


class ScanMemory(NamedTuple):
    """Working memory for a scan.

    Attributes:
        trail: A move for each of STRETCH bytes.
        cuts: A word that is not used, and then a bit for each byte of the text, and a spare word.
        offsets: The result. It has an element for each byte of the text, and is padded.
    """

    trail: UInt32s
    cuts: UInt64s
    offsets: UInt32s


@kernel
def scan_texts(table: ScanTable, text: UInt8s, text_offsets: Int64s, memory: ScanMemory) -> int:
    """Cut many texts into pieces, and return the number of pieces, or INVALID if any is not UTF-8.

    Text t is `text[text_offsets[t] : text_offsets[t + 1]]`. Afterwards piece p is
    `text[offsets[p] : offsets[p + 1]]`, with `memory.offsets`. The texts are walked as if they were
    one, and the trail is then corrected wherever a text starts.
    """
    trail, size, move, row = memory.trail, text_offsets[-1], signed(0), 1
    for origin in range(0, size, STRETCH):
        stretch = text[origin : min(origin + STRETCH, size)]
        _walk(table.moves, stretch, trail, move)
        before, move = move, signed(trail[len(stretch) - 1])
        while text_offsets[row] < origin + len(stretch):
            start, row = text_offsets[row] - origin, row + 1
            stop = min(text_offsets[row] - origin, len(stretch))
            if start < stop:
                n_dropped = table.final_drop[(signed(trail[start - 1]) if start else before) // ROW]
                if n_dropped == INVALID:
                    return INVALID
                _correct(table.moves, stretch, trail, start, stop, signed(0))
                move = signed(trail[len(stretch) - 1])
                trail[start] += n_dropped * DROP  # which leaves a mark, but no longer a move
        _apply_marks(trail, len(stretch), origin, memory.cuts)
    if table.final_drop[move // ROW] == INVALID:
        return INVALID
    _drop(memory.cuts, size, table.final_drop[move // ROW])
    n_pieces = _list_cuts(memory.cuts, size, memory.offsets)
    memory.offsets[n_pieces] = size
    return n_pieces
