"""Put the markers of `bpe_fast.markers` into many pieces at once."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bpe_fast import unicode
from bpe_fast.buffers import padded
from bpe_fast.kernels.jit import Array
from bpe_fast.markers import CAPITAL, ESCAPE, ESCAPE_SHIFT, NO_SPACE, small_letters
from bpe_fast.parts import Refined, characters_at, with_cuts

_SPACE = ord(" ")


def mark(markers: Sequence[str], data: Array, cuts: Array) -> Refined:
    data, cuts = _escaped(data, cuts)
    starts, stops = cuts[:-1], cuts[1:]
    has_space = data[starts] == _SPACE
    letters = starts + has_space
    first, size = characters_at(data, letters)
    is_word = unicode.is_letter()[first] & (letters + size <= stops)
    lacks_space = is_word & ~has_space & ("space" in markers)
    small = _small_letter_bytes()
    is_capital = is_word & small[first, 0].astype(bool) & ("capital" in markers)
    words = np.flatnonzero(is_capital)
    second, second_size = characters_at(data, (letters + size)[words])
    is_all_capitals = small[second, 0].astype(bool) & (
        (letters + size)[words] + second_size <= stops[words]
    )
    is_capital[words[is_all_capitals]] = False
    for byte in range(3):
        words = np.flatnonzero(is_capital & (size > byte))
        data[letters[words] + byte] = small[first[words], byte]

    marked = np.flatnonzero(is_capital | lacks_space)
    is_added = np.column_stack([is_capital[marked], lacks_space[marked], lacks_space[marked]])
    rows, columns = np.nonzero(is_added)
    data = np.insert(data, starts[marked][rows], np.array([CAPITAL, NO_SPACE, _SPACE])[columns])
    cuts = cuts + np.append(0, np.cumsum(is_capital + 2 * lacks_space))
    return with_cuts(data, cuts, marked, cuts[marked] + is_added[:, :2].sum(axis=1))


def _escaped(data: Array, cuts: Array) -> tuple[Array, Array]:
    """A padded copy."""
    data = padded(data[: cuts[-1]])
    if data.max() < ESCAPE:
        return data, cuts
    places = np.flatnonzero(data >= ESCAPE)
    data[places] -= ESCAPE_SHIFT
    return np.insert(data, places, ESCAPE), cuts + np.searchsorted(places, cuts)


@cache
def _small_letter_bytes() -> Array:
    """[code point] the UTF-8 of a capital's small letter, zero-filled to 3 bytes; else zeros."""
    table = np.zeros((1 << 16, 3), np.uint8)
    for capital, small in small_letters().items():
        table[ord(capital)] = list(small.encode().ljust(3, b"\0"))
    return table
