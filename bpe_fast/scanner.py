"""Cut text into pieces."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, overload

import numpy as np

from bpe_fast.blocks import Job, blocks_of
from bpe_fast.buffers import with_room
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING
from bpe_fast.kernels.scan import INVALID, scan_texts
from bpe_fast.pattern_cuts import pattern_cuts
from bpe_fast.pretokenizers import Pretokenizer, choose
from bpe_fast.refining import refine, steps_of
from bpe_fast.scan_table import scan_table
from bpe_fast.texts import Batch, Text


class Scanned(NamedTuple):
    """Piece p is `data[cuts[p] : cuts[p + 1]]`; text t has pieces `firsts[t] : firsts[t + 1]`."""

    data: Array
    cuts: Array
    firsts: Array


class Scanner:
    """For one thread: each scan reuses the arrays of the last."""

    def __init__(self, pretokenizer: Pretokenizer) -> None:
        self._pattern = pretokenizer.pattern
        self._table = scan_table(pretokenizer) if pretokenizer.is_built_in else None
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


@overload
def pretokenize(
    text: str,
    pretokenizer: str = ...,
    pattern: str | None = ...,
    *,
    suffixes: Sequence[str] | None = ...,
) -> list[str]: ...
@overload
def pretokenize(
    text: bytes,
    pretokenizer: str = ...,
    pattern: str | None = ...,
    *,
    suffixes: Sequence[str] | None = ...,
) -> list[bytes]: ...
def pretokenize(
    text: Text,
    pretokenizer: str = "words",
    pattern: str | None = None,
    *,
    suffixes: Sequence[str] | None = None,
) -> list[str] | list[bytes]:
    """Cut a text into the pieces that no token may cross.

    >>> pretokenize("arma virumque cano", "latin")
    ['arma', ' virum', 'que', ' cano']
    """
    chosen = choose(pretokenizer, pattern, suffixes)
    scanner, steps = Scanner(chosen), steps_of(chosen, markers=())
    pieces: list[bytes] = []
    for block in blocks_of([text], Job(chosen, (), threads=1, progress=False)):
        data, cuts, _ = refine(steps, *scanner.scan(block.parts)[:2])
        whole = data[: cuts[-1]].tobytes()
        pieces += (whole[start:stop] for start, stop in pairwise(cuts.tolist()))
    return [piece.decode() for piece in pieces] if isinstance(text, str) else pieces
