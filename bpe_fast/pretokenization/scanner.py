"""Cut texts at the matches of a pattern: by its table, or by `regex` if it has none."""

import sys
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import numpy as np
import regex

from bpe_fast.arrays import (
    PADDING,
    Int64s,
    PieceGroups,
    Ragged,
    Strings,
    UInt8s,
    UInt32s,
    offsets_of,
    padded,
    read_only,
    zeros,
)
from bpe_fast.kernels.encoding.short_text import CutKit
from bpe_fast.kernels.text.scan import INVALID, STRETCH, ScanMemory, ScanTable, scan_texts
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.automaton import INVALID_BYTE
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.pretokenization.scan_table import scan_table

_SHORT = 1 << 13  # characters below which a set finds the distinct ones sooner than NumPy does
_MATCHES_AT_ONCE = 1 << 14
_CHARACTERS_AT_ONCE = 1 << 21


class Scanner:
    """Applies a pre-tokenizer's pattern, without its steps. Each thread needs its own scanner."""

    def __init__(self, pretokenizer: Pretokenizer) -> None:
        self._pattern = pretokenizer.pattern
        self._table = scan_table(pretokenizer)
        self._memory = _scan_memory(0)

    def scan(self, texts: Strings) -> PieceGroups:
        """Return the pattern's matches, grouped by text and not yet refined.

        They are valid only until the next scan. The text is copied only if it is not padded.
        """
        text, size = texts.values, int(texts.offsets[-1])
        text = read_only(text if len(text) >= size + PADDING else padded(text))
        if self._table is None:
            offsets = _offsets_by_regex(self._pattern, texts)
        else:
            if len(self._memory.offsets) < size + PADDING:
                self._memory = _scan_memory(size + size // 2)
            n_pieces = scan_texts(self._table, text, texts.offsets, self._memory)
            if n_pieces == INVALID:
                valid = read_only(_as_utf8(self._table, texts))
                n_pieces = scan_texts(self._table, valid, texts.offsets, self._memory)
            offsets = self._memory.offsets[: n_pieces + 1]
        return Ragged(Ragged(text, offsets), offsets.searchsorted(texts.offsets.astype(np.uint32)))


def cut_kit(table: ScanTable, longest: int) -> CutKit:
    """Allocate what a kernel needs to cut single texts of up to `longest` bytes."""
    buffer = np.zeros(2 * longest + PADDING, np.uint8)
    return CutKit(table, _scan_memory(longest), buffer, read_only(buffer), np.zeros(2, np.int64))


def _scan_memory(size: int) -> ScanMemory:
    """Allocate the scanning kernel's working memory for up to this many bytes."""
    cuts, offsets = np.zeros(size // 64 + 3, np.uint64), zeros(size + PADDING, np.uint32)
    return ScanMemory(np.empty(STRETCH, np.uint32), cuts, offsets)


def _decoded(texts: Strings) -> Iterator[str]:
    """Yield each text, with a surrogate for each byte that is not UTF-8."""
    for start, stop in pairwise(texts.offsets.tolist()):
        yield str(texts.values.data[start:stop], "utf-8", "surrogateescape")


def _as_utf8(table: ScanTable, texts: Strings) -> UInt8s:
    """Return a copy of the texts' bytes that is valid UTF-8 and is cut at the same places.

    Each invalid byte is replaced by an ASCII character that the table's pattern treats alike.
    """
    replaced = (text.encode(errors="replace") for text in _decoded(texts))
    copy = np.frombuffer(bytearray().join(replaced), np.uint8)
    copy[copy != texts.values[: len(copy)]] = np.argmax(
        table.symbol_of == table.symbol_of[INVALID_BYTE]
    )
    return copy


def _offsets_by_regex(pattern: str, texts: Strings) -> UInt32s:
    """Return every byte position at which a text or a match starts or ends, in order.

    Whatever the pattern leaves unmatched is therefore a piece too.
    """
    decoded = list(_decoded(texts))
    joined, text_offsets = "".join(decoded), offsets_of(list(map(len, decoded)))
    is_cut = np.zeros(len(joined) + 1, bool)
    is_cut[text_offsets] = True
    code_points = unicode.code_points_of(joined)
    present = set(joined) if len(joined) < _SHORT else _characters_among(code_points)
    frozen, compiled = unicode.freeze(joined, present), regex.compile(pattern)
    for start, stop in pairwise(text_offsets.tolist()):
        for places in _match_edges(compiled, frozen[start:stop]):
            is_cut[start:][places] = True
    return unicode.byte_positions(code_points)[is_cut]


def _characters_among(code_points: UInt32s) -> set[str]:
    is_present = np.zeros(sys.maxunicode + 1, bool)
    is_present[code_points] = True
    return set(map(chr, np.flatnonzero(is_present).tolist()))


def _match_edges(pattern: regex.Pattern[str], text: str) -> Iterator[Int64s | list[int]]:
    """Yield the character positions at which matches start or end, in flat batches.

    A position may come twice, and 0 may be left out. Ctrl-C gets its turn between batches, since
    holding on to the GIL is faster than giving it up for each match.
    """
    if not pattern.groups and len(text) <= _CHARACTERS_AT_ONCE:
        # If the matches cover the text, their lengths are enough, and far quicker to get.
        ends = np.fromiter(map(len, pattern.findall(text, concurrent=False)), np.int64).cumsum()
        if len(ends) and ends[-1] == len(text):
            yield ends
            return
    spans = map(regex.Match.span, pattern.finditer(text, concurrent=False))
    while places := list(chain.from_iterable(islice(spans, _MATCHES_AT_ONCE))):
        yield places
