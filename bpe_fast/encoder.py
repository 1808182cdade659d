"""Text to ids: scan, encode each distinct piece once, and copy."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bpe_fast.blocks import Job, map_blocks
from bpe_fast.buffers import with_room
from bpe_fast.kernels.encode import Scratch, encode_pieces, encode_text
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING
from bpe_fast.kernels.merge_lookup import Merges
from bpe_fast.kernels.scan import INVALID
from bpe_fast.merge_tables import merge_tables
from bpe_fast.piece_table import PieceTable
from bpe_fast.pretokenizers import Pretokenizer
from bpe_fast.ragged import Ragged
from bpe_fast.scan_table import scan_table
from bpe_fast.scanner import Scanner
from bpe_fast.special_tokens import NO_SPECIAL, Split
from bpe_fast.texts import Texts
from bpe_fast.vocabulary import ABSENT, Vocabulary

SHORT_TEXT = 1 << 12  # bytes up to which a table of pieces costs more than it saves

_MOST_REMEMBERED = 1 << 26  # bytes of distinct pieces after which a thread starts a new table


class Encoded(NamedTuple):
    """The next stretch of ids, and the places in it at which texts end."""

    ids: Array
    text_ends: Array


def _scratch(longest_piece: int) -> Scratch:
    return Scratch(np.empty(longest_piece, np.uint32), np.empty(2 * longest_piece, np.int64))


class _BlockEncoder:
    """One thread's encoder, which remembers the ids of the pieces that it has met."""

    def __init__(self, vocabulary: Vocabulary, merges: Merges, pretokenizer: Pretokenizer) -> None:
        self._vocabulary, self._merges = vocabulary, merges
        self._scanner = Scanner(pretokenizer)
        self._ids = np.empty(0, vocabulary.dtype)
        self._forget()

    def _forget(self) -> None:
        self._pieces = PieceTable()
        self._known = Ragged(np.zeros(0, self._vocabulary.dtype), np.zeros(1, np.int64))

    def __call__(self, job: Split) -> Encoded:
        if self._pieces.offsets[-1] > _MOST_REMEMBERED:
            self._forget()
        n_known = len(self._pieces)
        data, cuts, firsts = self._scanner.scan(job.parts)
        piece_ids = self._pieces.add(data, cuts)
        self._learn(n_known)
        self._ids = with_room(self._ids, len(job.parts.data), keep=0)
        ends = self._known.join(piece_ids, firsts[1:], self._ids)
        ids = self._ids[: ends[-1]].copy()
        ends, is_special = ends[: len(job.endings)], job.endings != NO_SPECIAL
        if is_special.any():
            special_ids = self._vocabulary.ids[
                self._vocabulary.first_special + job.endings[is_special]
            ]
            ids = np.insert(ids, ends[is_special], special_ids)
            ends = (ends + np.cumsum(is_special))[~is_special]
        return Encoded(ids, ends)

    def _learn(self, first_new: int) -> None:
        data, cuts = self._pieces.since(first_new)
        ids, ends = self._known
        n_ids = ends[first_new] // ids.itemsize
        ids = with_room(ids, n_ids + cuts[-1] + PADDING, keep=n_ids)
        ends = with_room(ends, len(self._pieces) + 1, keep=first_new + 1)
        self._vocabulary.require_bytes(data[: cuts[-1]])
        scratch = _scratch(int(np.diff(cuts).max(initial=0)))
        encode_pieces(self._merges, data, cuts, scratch, ids, ends[first_new:])
        self._known = Ragged(ids, ends)


class _ShortTextArrays(threading.local):
    """What `encode_text` works in, for each thread."""

    def __init__(self, dtype: type) -> None:
        marks, cuts = np.empty(SHORT_TEXT + PADDING, np.uint8), np.empty(SHORT_TEXT + 1, np.uint32)
        self.working = _scratch(SHORT_TEXT), marks, cuts, np.empty(SHORT_TEXT + 1, np.int64)
        self.ids: Array = np.empty(SHORT_TEXT, dtype)


class Encoder:
    """Safe to share between threads."""

    def __init__(self, vocabulary: Vocabulary, pretokenizer: Pretokenizer) -> None:
        self._vocabulary, self._pretokenizer = vocabulary, pretokenizer
        self._table = scan_table(pretokenizer) if pretokenizer.is_built_in else None
        self._lacks_bytes = ABSENT in vocabulary.ids
        self._short = _ShortTextArrays(vocabulary.dtype)
        self._merges = merge_tables(vocabulary)

    def encode(self, text: bytes, allow_special: bool, threads: int | None) -> Array:
        specials = self._vocabulary.special_tokens if allow_special else ()
        has_special = specials and any(token.encode() in text for token in specials)
        if len(text) <= SHORT_TEXT and self._table and not has_special:
            short, data = self._short, np.frombuffer(bytearray(text), np.uint8)
            if self._lacks_bytes:
                self._vocabulary.require_bytes(data)
            n_ids = encode_text(self._table, self._merges, data, *short.working, short.ids)
            if n_ids != INVALID:
                return short.ids[:n_ids].copy()
        return np.concatenate([part.ids for part in self.stream(text, allow_special, threads)])

    def stream(
        self, texts: Texts, allow_special: bool, threads: int | None, progress: bool = False
    ) -> Iterator[Encoded]:
        """The ids of all the texts, a block at a time."""
        specials = self._vocabulary.special_tokens if allow_special else ()
        new_worker = partial(_BlockEncoder, self._vocabulary, self._merges, self._pretokenizer)
        job = Job(self._pretokenizer, specials, threads, progress)
        return map_blocks(new_worker, texts, job, "Encoding")
