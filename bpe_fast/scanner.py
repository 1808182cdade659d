"""Cut text into pieces."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bpe_fast.buffers import with_room
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING
from bpe_fast.kernels.scan import INVALID, scan_texts
from bpe_fast.pattern_cuts import pattern_cuts
from bpe_fast.pretokenizers import Pretokenizer
from bpe_fast.scan_table import scan_table
from bpe_fast.texts import Batch


class Scanned(NamedTuple):
    """Piece p is `data[cuts[p] : cuts[p + 1]]`; text t has pieces `firsts[t] : firsts[t + 1]`."""

    data: Array
    cuts: Array
    firsts: Array


class Scanner:
    """For one thread: each scan reuses the arrays of the last."""

    def __init__(self, pretokenizer: Pretokenizer) -> None:
        self._pattern = pretokenizer.pattern
        self._table = scan_table(pretokenizer)
        self._data = np.empty(0, np.uint8)
        self._marks = np.empty(0, np.uint8)
        self._cuts = np.empty(0, np.uint32)

    def scan(self, texts: Batch) -> Scanned:
        size = len(texts.data)
        self._data = data = with_room(self._data, size + PADDING, keep=0)
        data[:size] = texts.data
        if self._table is None:
            cuts = pattern_cuts(self._pattern, texts)
            return Scanned(data, cuts, np.searchsorted(cuts, texts.bounds))
        self._cuts = cuts = with_room(self._cuts, size + 1, keep=0)
        self._marks = marks = with_room(self._marks, size + PADDING, keep=0)
        firsts = np.empty_like(texts.bounds)
        n_pieces = scan_texts(self._table, data, texts.bounds, marks, cuts, firsts)
        if n_pieces == INVALID:
            n_pieces = scan_texts(self._table, _as_utf8(texts), texts.bounds, marks, cuts, firsts)
        return Scanned(data, cuts[: n_pieces + 1], firsts)


def _as_utf8(texts: Batch) -> Array:
    """A copy with `?`, which is no letter, number or space, for each byte that is not UTF-8."""
    copy = bytearray()
    for start, stop in pairwise(texts.bounds.tolist()):
        copy += str(texts.data.data[start:stop], "utf-8", "surrogateescape").encode(
            errors="replace"
        )
    return np.frombuffer(copy, np.uint8)
