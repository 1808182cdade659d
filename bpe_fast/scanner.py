"""Cut text into blocks that can be worked on apart, and blocks into pieces."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, overload

import numpy as np

from bpe_fast.buffers import with_room
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING
from bpe_fast.kernels.scan import INVALID, next_restart, scan_texts
from bpe_fast.pattern_cuts import pattern_cuts
from bpe_fast.pretokenizers import Pretokenizer, choose
from bpe_fast.scan_table import scan_table
from bpe_fast.texts import Batch, Text, batches

BLOCK_BYTES = 1 << 20
MAX_BLOCK_BYTES = 1 << 30

_RESTART_WINDOW = 1 << 12


class Block(NamedTuple):
    """A stretch of a batch. Its first and its last text may be parts of texts."""

    texts: Batch
    finished: slice  # the batch's texts that end in this block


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

    def blocks(self, batch: Batch) -> Iterator[Block]:
        """Split a batch, only where that leaves its pieces as they are."""
        start = first_text = 0
        while True:
            stop = self._block_end(batch, start + BLOCK_BYTES)
            if stop - start > MAX_BLOCK_BYTES:
                raise ValueError("a text runs for over 1 GiB with no place to cut it: split it up")
            next_text = int(np.searchsorted(batch.bounds, stop, side="right")) - 1
            bounds = np.clip(batch.bounds[first_text : next_text + 2], start, stop) - start
            yield Block(Batch(batch.data[start:stop], bounds), slice(first_text, next_text))
            if stop == len(batch.data):
                return
            start, first_text = stop, next_text

    def _block_end(self, batch: Batch, earliest: int) -> int:
        if earliest >= len(batch.data):
            return len(batch.data)
        text_end = int(batch.bounds[np.searchsorted(batch.bounds, earliest)])
        if self._table and self._table.restart_pairs.any():
            for start in range(earliest, text_end, _RESTART_WINDOW):
                window = batch.data[start : min(start + _RESTART_WINDOW, text_end)].copy()
                if (place := next_restart(self._table, window, 0, len(window))) < len(window):
                    return start + place
        return text_end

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
def pretokenize(text: str, pretokenizer: str = ..., pattern: str | None = ...) -> list[str]: ...
@overload
def pretokenize(text: bytes, pretokenizer: str = ..., pattern: str | None = ...) -> list[bytes]: ...
def pretokenize(
    text: Text, pretokenizer: str = "words", pattern: str | None = None
) -> list[str] | list[bytes]:
    """Cut a text into the pieces that no token may cross.

    >>> pretokenize("arma virumque, cano")
    ['arma', ' virumque', ',', ' cano']
    """
    scanner = Scanner(choose(pretokenizer, pattern))
    pieces: list[bytes] = []
    for block in scanner.blocks(*batches([text])):
        data, cuts = block.texts.data.tobytes(), scanner.scan(block.texts).cuts.tolist()
        pieces += (data[start:stop] for start, stop in pairwise(cuts))
    return [piece.decode() for piece in pieces] if isinstance(text, str) else pieces
