"""Find the pieces of UTF-8 text by walking a table, with no branch that depends on the text.

The walk leaves a *mark* for each byte. A second pass visits the few marks that are not zero, and
does what they say to `cuts`, the stack of piece starts that `bpe_fast.automaton` describes.
"""

from typing import NamedTuple

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import lowest_bit, nonzero_bits, signed, unsigned

ROW = 256  # moves in a row of the table, one for each byte
INVALID = -1  # the text is not UTF-8

# A mark says: drop some cuts, then push (or not) a cut some bytes back, at the character's start.
PUSH, BACK, DROP = 1, 2, 8  # the units of its three fields

_STRETCH = 1 << 13  # bytes marked at a time, so that the marks stay in the cache
_SHORT = 256  # below this, finding lanes costs more than it saves


class ScanTable(NamedTuple):
    moves: Array  # [row + byte] the next row + a mark; rows are multiples of ROW, the first is 0
    final_drop: Array  # [row // ROW] cuts to drop if the text ends here, or INVALID
    symbol_of: Array  # [code point]
    restart_pairs: Array  # [symbol, symbol] whether a scan may start afresh between the two


@inline
def _read_symbol(table: ScanTable, data: Array, position: int, stop: int) -> tuple[int, int]:
    """The symbol of the character at `position`, and its end. The symbol may be INVALID."""
    lead = signed(data[position])
    length = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
    code_point = lead if length == 1 else lead & (0x7F >> length)
    if 0x80 <= lead < 0xC0 or lead >= 0xF8:
        return INVALID, position + 1
    for following in range(position + 1, position + length):
        if following >= stop or data[following] & 0xC0 != 0x80:
            return INVALID, following
        code_point = code_point << 6 | data[following] & 0x3F
    smallest = (0, 0, 0x80, 0x800, 0x10000)[length]
    if not smallest <= code_point < len(table.symbol_of):
        return INVALID, position + length
    return table.symbol_of[code_point], position + length


@kernel
def next_restart(table: ScanTable, data: Array, position: int, stop: int) -> int:
    """A place after `position` at which the text can be split without changing its pieces.
    `stop` if there is none."""
    before = INVALID
    while position < stop:
        symbol, end = _read_symbol(table, data, position, stop)
        if before != INVALID and symbol != INVALID and table.restart_pairs[before, symbol]:
            return position
        before, position = symbol, end
    return stop


@inline
def _step(moves: Array, text: Array, marks: Array, position: int, last_move: int) -> int:
    move = signed(moves[unsigned(last_move & -ROW | text[unsigned(position)])])
    marks[unsigned(position)] = move % ROW
    return move


@inline
def _follow_marks(marks: Array, start: int, stop: int, origin: int, cuts: Array, top: int) -> int:
    """`marks[0]` is for the byte at `origin`. Returns the new top of the stack."""
    for first in range(start, stop, 64):
        bits = nonzero_bits(marks, first) & ~unsigned(0) >> unsigned(max(first + 64 - stop, 0))
        while bits:
            position = first + lowest_bit(bits)
            bits &= bits - unsigned(1)
            mark = marks[unsigned(position)]
            top -= mark // DROP
            cuts[unsigned(top)] = origin + position - mark % DROP // BACK
            top += mark % BACK
    return top


@inline
def _scan_stretch(
    table: ScanTable, text: Array, origin: int, marks: Array, cuts: Array, top: int
) -> int:
    """Walk four lanes of the text in step, since each look-up has to wait for its lane's last."""
    second = third = fourth = size = len(text)
    if size >= _SHORT:
        second = next_restart(table, text, size // 4, size)
        third = next_restart(table, text, max(second, size // 2), size)
        fourth = next_restart(table, text, max(third, 3 * size // 4), size)
    steps = min(second, third - second, fourth - third, size - fourth)
    a = b = c = d = 0
    for step in range(steps):
        a = _step(table.moves, text, marks, step, a)
        b = _step(table.moves, text, marks, second + step, b)
        c = _step(table.moves, text, marks, third + step, c)
        d = _step(table.moves, text, marks, fourth + step, d)

    for start, stop, move in (
        (0, second, a),
        (second, third, b),
        (third, fourth, c),
        (fourth, size, d),
    ):
        for position in range(start + steps, stop):
            move = _step(table.moves, text, marks, position, move)
        if table.final_drop[move // ROW] == INVALID:
            return INVALID
        top = _follow_marks(marks, start, stop, origin, cuts, top)
        top -= table.final_drop[move // ROW]
    return top


@kernel
def scan_text(
    table: ScanTable, data: Array, start: int, stop: int, marks: Array, cuts: Array, top: int
) -> int:
    """Push the cuts of `data[start:stop]` on `cuts[:top]`. Returns the new top, or INVALID.
    `marks` is padded scratch as long as the text; `cuts` has a place for each byte and one more."""
    while start < stop and top != INVALID:
        end = next_restart(table, data, start + _STRETCH, stop)
        top = _scan_stretch(table, data[start:end], start, marks, cuts, top)
        start = end
    return top


@kernel
def scan_texts(
    table: ScanTable, data: Array, bounds: Array, marks: Array, cuts: Array, firsts: Array
) -> int:
    """Cut the texts `data[bounds[t] : bounds[t + 1]]`, and return how many pieces, or INVALID.

    Piece p is `data[cuts[p] : cuts[p + 1]]`; text t has the pieces `firsts[t] : firsts[t + 1]`.
    """
    top = firsts[0] = 0
    for text in range(len(bounds) - 1):
        top = scan_text(table, data, bounds[text], bounds[text + 1], marks, cuts, top)
        if top == INVALID:
            return INVALID
        firsts[text + 1] = top
    cuts[top] = bounds[-1]
    return top
