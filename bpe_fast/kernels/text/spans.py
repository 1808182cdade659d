"""Read single characters of a text that may not be UTF-8, and copy stretches of it.

These texts are the caller's own, so they are read-only and not padded.
"""

from bpe_fast.arrays import Int64s, UInt8s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import signed, unsigned

_NO_CHARACTER = 0xFFFD


@inline
def character_at(text: UInt8s, start: int, limit: int) -> tuple[int, int]:
    """Return the code point that starts at `start`, and where it stops, at `limit` or before.

    A byte that starts no character there is given as U+FFFD.
    """
    lead = signed(text[start])
    if lead < 0x80:
        return lead, start + 1
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if not 0xC2 <= lead <= 0xF4 or start + length > limit:
        return _NO_CHARACTER, start + 1
    code_point = lead & 0x7F >> length
    for position in range(start + 1, start + length):
        if text[position] & 0xC0 != 0x80:
            return _NO_CHARACTER, start + 1
        code_point = code_point << 6 | text[position] & 0x3F
    is_overlong = length > 2 and code_point < 1 << 5 * length - 4
    if is_overlong or code_point > 0x10FFFF:
        return _NO_CHARACTER, start + 1
    return code_point, start + length


@inline
def character_before(text: UInt8s, stop: int, limit: int) -> tuple[int, int]:
    """Return the code point that ends at `stop`, and where it starts, at `limit` or after.

    A byte that ends no character there is given as U+FFFD.
    """
    start = stop - 1
    while start > max(limit, stop - 4) and text[start] & 0xC0 == 0x80:
        start -= 1
    code_point, end = character_at(text, start, stop)
    return (code_point, start) if end == stop else (_NO_CHARACTER, stop - 1)


@inline
def next_pair(pairs: UInt8s, text: UInt8s, start: int, stop: int) -> int:
    """Return the first position from `start` on whose two bytes are marked in `pairs`, or `stop`.

    `pairs` is a (256, 256) array. The text's last byte, which starts no pair, counts as marked.
    """
    last = min(stop, len(text) - 1)
    for position in range(start, last):
        if pairs[text[unsigned(position)], text[unsigned(position + 1)]]:
            return position
    return max(start, last)


@kernel
def copy_spans(text: UInt8s, spans: Int64s, out: UInt8s) -> None:
    """Lay the stretches `text[spans[i, 0] : spans[i, 1]]` end to end in `out`."""
    done = 0
    for row in range(len(spans)):
        start, length = spans[row, 0], spans[row, 1] - spans[row, 0]
        for index in range(length):
            out[unsigned(done + index)] = text[unsigned(start + index)]
        done += length
