"""What is done to pieces after the scan: markers, enclitics and the dropping of white space. It is
done to distinct pieces only, where it can be."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bpe_fast import unicode
from bpe_fast.enclitics.rule import Rule
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING
from bpe_fast.markers import CAPITAL, ESCAPE, ESCAPE_SHIFT, NO_SPACE, small_letters
from bpe_fast.pretokenizers import Pretokenizer

_SPACE = ord(" ")


class Refined(NamedTuple):
    """Part q is `data[cuts[q] : cuts[q + 1]]`; piece p has parts `firsts[p] : firsts[p + 1]`."""

    data: Array  # padded
    cuts: Array
    firsts: Array


Step = Callable[[Array, Array], Refined]


def steps_of(pretokenizer: Pretokenizer, markers: Sequence[str]) -> list[Step]:
    steps: list[Step] = [partial(_mark, markers)] if markers else []
    if pretokenizer.enclitics:
        steps.append(partial(_cut_enclitics, pretokenizer.enclitics))
    return [*steps, _drop_white_space] if pretokenizer.is_lossy else steps


def refine(steps: list[Step], data: Array, cuts: Array) -> Refined:
    """`data` is padded, and `cuts` starts at 0."""
    firsts, dtype = np.arange(len(cuts)), cuts.dtype
    for step in steps:
        data, cuts, further = step(data, cuts.astype(np.int64))
        firsts = further[firsts]
    return Refined(data, cuts.astype(dtype, copy=False), firsts)


def _with_cuts(data: Array, cuts: Array, pieces: Array, places: Array) -> Refined:
    """Cut each of these pieces in two at its place."""
    n_parts = np.ones(len(cuts), np.int64)
    n_parts[0], n_parts[pieces + 1] = 0, 2
    return Refined(data, np.insert(cuts, pieces + 1, places), np.cumsum(n_parts))


def _words_at(data: Array, starts: Array) -> Array:
    """The 8 bytes from each start, as little-endian numbers."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=1)[starts]


def _characters_at(data: Array, starts: Array) -> tuple[Array, Array]:
    """The code point at each start and its length; U+FFFD for all but 1 to 3 bytes of UTF-8."""
    a, b, c = _words_at(data, starts).view(np.uint8).reshape(-1, 8).T[:3].astype(np.int32)
    two, three = (a & 0x1F) << 6 | b & 0x3F, (a & 0x0F) << 12 | (b & 0x3F) << 6 | c & 0x3F
    is_two = (a >> 5 == 6) & (b >> 6 == 2) & (two >= 0x80)
    is_three = (a >> 4 == 14) & (b >> 6 == 2) & (c >> 6 == 2) & (three >= 0x800)
    return np.select(
        [a < 0x80, is_two, is_three], [a, two, three], 0xFFFD
    ), 1 + is_two + 2 * is_three


def _cut_enclitics(rule: Rule, data: Array, cuts: Array) -> Refined:
    """The pattern is run only on the pieces that have one of its endings."""
    starts = np.maximum(cuts[1:] - 8, cuts[:-1])
    tails = _words_at(data, starts) << (8 * (starts + 8 - cuts[1:])).astype(np.uint64)
    last_two, by_length = _ending_tables(rule.endings)
    pieces = np.flatnonzero(last_two[tails >> 48])
    has_ending = np.zeros(len(pieces), bool)
    for length, endings in by_length.items():
        found = tails[pieces] >> 64 - 8 * length
        has_ending |= endings.take(np.searchsorted(endings, found), mode="clip") == found
    pieces = pieces[has_ending]
    spans, view = zip(cuts[pieces].tolist(), cuts[pieces + 1].tolist(), strict=True), data.data
    hosts = map(
        _compiled(rule.pattern).match, [str(view[a:b], "utf-8", "replace") for a, b in spans]
    )
    lengths = np.array([len(host[0].encode()) if host else 0 for host in hosts], np.int64)
    return _with_cuts(data, cuts, pieces[lengths > 0], (cuts[pieces] + lengths)[lengths > 0])


_compiled = cache(re.compile)


@cache
def _ending_tables(endings: tuple[str, ...]) -> tuple[Array, dict[int, Array]]:
    """Which last two bytes are possible, and the endings' last 8 bytes as numbers, by length."""
    tails = {ending.encode()[-8:] for ending in endings}
    last_two = np.zeros((256, 256), bool)
    by_length: dict[int, list[int]] = {}
    for tail in tails:
        last_two[tail[-1], tail[-2] if len(tail) > 1 else slice(None)] = True
        by_length.setdefault(len(tail), []).append(int.from_bytes(tail, "little"))
    return last_two.ravel(), {n: np.array(sorted(v), np.uint64) for n, v in by_length.items()}


def _drop_white_space(data: Array, cuts: Array) -> Refined:
    is_kept = ~unicode.is_space()[_characters_at(data, cuts[:-1])[0]]
    lengths = np.diff(cuts)
    kept = np.append(data[: cuts[-1]][np.repeat(is_kept, lengths)], np.zeros(PADDING, np.uint8))
    return Refined(
        kept, np.append(0, np.cumsum(lengths[is_kept])), np.append(0, np.cumsum(is_kept))
    )


def _mark(markers: Sequence[str], data: Array, cuts: Array) -> Refined:
    """See `bpe_fast.markers`."""
    data, cuts = _escaped(data, cuts)
    starts, stops = cuts[:-1], cuts[1:]
    has_space = data[starts] == _SPACE
    letters = starts + has_space
    first, size = _characters_at(data, letters)
    is_word = unicode.is_letter()[first] & (letters + size <= stops)
    lacks_space = is_word & ~has_space & ("space" in markers)
    small = _small_letter_bytes()
    is_capital = is_word & small[first, 0].astype(bool) & ("capital" in markers)
    words = np.flatnonzero(is_capital)
    second, second_size = _characters_at(data, (letters + size)[words])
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
    return _with_cuts(data, cuts, marked, cuts[marked] + is_added[:, :2].sum(axis=1))


def _escaped(data: Array, cuts: Array) -> tuple[Array, Array]:
    """A padded copy."""
    data = np.append(data[: cuts[-1]], np.zeros(PADDING, np.uint8))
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
