"""Cut texts by a user's pattern, which only `regex` can run."""

import sys
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import numpy as np
import regex

from bpe_fast import unicode
from bpe_fast.kernels.jit import Array
from bpe_fast.texts import Batch

_SHORT = 1 << 13
_MATCHES_AT_ONCE = 1 << 14
_CHARACTERS_AT_ONCE = 1 << 21


def pattern_cuts(pattern: str, texts: Batch) -> Array:
    """The byte positions at which a text or a match starts or ends, in order. So whatever the
    pattern leaves unmatched is a piece too."""
    data = texts.data.data
    decoded = [
        str(data[a:b], "utf-8", "surrogateescape") for a, b in pairwise(texts.bounds.tolist())
    ]
    joined = "".join(decoded)
    bounds = np.cumsum([0, *map(len, decoded)])
    is_cut = np.zeros(len(joined) + 1, bool)
    is_cut[bounds] = True
    code_points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    present = set(joined) if len(joined) < _SHORT else _characters_among(code_points)
    frozen, compiled = unicode.freeze(joined, present), regex.compile(pattern)
    for start, stop in pairwise(bounds.tolist()):
        for places in _match_bounds(compiled, frozen[start:stop]):
            is_cut[start:][places] = True
    return _byte_positions(code_points)[is_cut]


def _characters_among(code_points: Array) -> set[str]:
    is_present = np.zeros(sys.maxunicode + 1, bool)
    is_present[code_points] = True
    return set(map(chr, np.flatnonzero(is_present).tolist()))


def _match_bounds(pattern: regex.Pattern[str], text: str) -> Iterator[Array | list[int]]:
    """In batches, between which Ctrl-C gets its turn. Holding on to the GIL is faster than giving
    it up for each match."""
    if not pattern.groups and len(text) <= _CHARACTERS_AT_ONCE:
        # If the matches cover the text, their lengths are enough, and far quicker to get.
        ends = np.fromiter(map(len, pattern.findall(text, concurrent=False)), np.int64).cumsum()
        if len(ends) and ends[-1] == len(text):
            yield ends
            return
    spans = map(regex.Match.span, pattern.finditer(text, concurrent=False))
    while places := list(chain.from_iterable(islice(spans, _MATCHES_AT_ONCE))):
        yield places


def _byte_positions(code_points: Array) -> Array:
    """Where each character starts in UTF-8, and where the last ends."""
    widths = np.ones(len(code_points) + 1, np.uint8)
    widths[0] = 0
    for limit in (0x80, 0x800, 0x10000):
        widths[1:] += code_points >= limit
    widths[1:][code_points >> 8 == 0xDC] = 1  # each stands for a byte that is not UTF-8
    return np.cumsum(widths, dtype=np.uint32)
