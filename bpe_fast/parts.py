"""Pieces as arrays, and the few operations on them that the steps of refining share."""

from typing import NamedTuple

import numpy as np

from bpe_fast.kernels.jit import Array


class Refined(NamedTuple):
    """Part q is `data[cuts[q] : cuts[q + 1]]`; piece p has parts `firsts[p] : firsts[p + 1]`."""

    data: Array  # padded
    cuts: Array
    firsts: Array


def with_cuts(data: Array, cuts: Array, pieces: Array, places: Array) -> Refined:
    """Cut each of these pieces in two at its place."""
    n_parts = np.ones(len(cuts), np.int64)
    n_parts[0], n_parts[pieces + 1] = 0, 2
    return Refined(data, np.insert(cuts, pieces + 1, places), np.cumsum(n_parts))


def words_at(data: Array, starts: Array) -> Array:
    """The 8 bytes from each start, as little-endian numbers."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=1)[starts]


def characters_at(data: Array, starts: Array) -> tuple[Array, Array]:
    """The code point at each start and its length; U+FFFD for all but 1 to 3 bytes of UTF-8."""
    a, b, c = words_at(data, starts).view(np.uint8).reshape(-1, 8).T[:3].astype(np.int32)
    two, three = (a & 0x1F) << 6 | b & 0x3F, (a & 0x0F) << 12 | (b & 0x3F) << 6 | c & 0x3F
    is_two = (a >> 5 == 6) & (b >> 6 == 2) & (two >= 0x80)
    is_three = (a >> 4 == 14) & (b >> 6 == 2) & (c >> 6 == 2) & (three >= 0x800)
    code_points = np.select([a < 0x80, is_two, is_three], [a, two, three], 0xFFFD)
    return code_points, 1 + is_two + 2 * is_three
