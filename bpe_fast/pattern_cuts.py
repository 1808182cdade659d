"""Cut texts by a user's pattern, which only `regex` can run."""

from itertools import chain, pairwise

import numpy as np
import regex

from bpe_fast import unicode
from bpe_fast.kernels.jit import Array
from bpe_fast.texts import Batch


def pattern_cuts(pattern: str, texts: Batch) -> Array:
    """The byte positions at which a text or a match starts or ends, in order. So whatever the
    pattern leaves unmatched is a piece too."""
    data = texts.data.data
    decoded = [
        str(data[a:b], "utf-8", "surrogateescape") for a, b in pairwise(texts.bounds.tolist())
    ]
    joined = "".join(decoded)
    code_points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    frozen, find = unicode.freeze(joined), regex.compile(pattern).finditer
    bounds = np.cumsum([0, *map(len, decoded)])

    # Holding on to the GIL is faster, since it would otherwise be given up for each match.
    spans = (
        chain(chain.from_iterable(map(regex.Match.span, find(frozen[a:b], concurrent=False))), [-1])
        for a, b in pairwise(bounds.tolist())
    )
    places = np.fromiter(chain.from_iterable(spans), np.int32)
    is_end = places < 0
    is_cut = np.zeros(len(joined) + 1, bool)
    is_cut[(places + bounds[np.cumsum(is_end)])[~is_end]] = is_cut[bounds] = True
    return _byte_positions(code_points)[is_cut]


def _byte_positions(code_points: Array) -> Array:
    """Where each character starts in UTF-8, and where the last ends."""
    widths = np.ones(len(code_points) + 1, np.uint8)
    widths[0] = 0
    for limit in (0x80, 0x800, 0x10000):
        widths[1:] += code_points >= limit
    widths[1:][code_points >> 8 == 0xDC] = 1  # each stands for a byte that is not UTF-8
    return np.cumsum(widths, dtype=np.uint32)
