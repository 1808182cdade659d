"""Encode pieces by a BPE vocabulary: this gives the kernels their memory and calls them."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from bpe_fast.arrays import (
    PADDING,
    IdRows,
    Ids,
    Int64s,
    Integers,
    Pieces,
    Ragged,
    id_dtype,
    offsets_of,
    padded,
    power_of_two,
    ragged_of,
    read_only,
    zeros,
)
from bpe_fast.kernels.bundle import with_bundle
from bpe_fast.kernels.encode import Draws, Scratch, encode_pieces
from bpe_fast.kernels.lockstep import CELLS, LONGEST_RUN, Board, Runs
from bpe_fast.kernels.machine import CHUNK
from bpe_fast.kernels.merge_lookup import MergeTables
from bpe_fast.kernels.scan import INVALID, ScanTable
from bpe_fast.kernels.short_text import NO_ROOM, TextKit, encode_text
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.models.units import ABSENT
from bpe_fast.pretokenization.scanner import cut_kit
from bpe_fast.streaming.piece_cache import PieceCache
from bpe_fast.streaming.piece_encoder import Dropout, PieceEncoder, TextEncoder
from bpe_fast.streaming.piece_table import PieceTable

_MOST_SEEDS = 1 << 16
_FEW_IDS = 256  # below this, to slice the result would take as long as to copy it
_NO_DRAWS = Draws(0, 0, np.zeros(0, np.int64))


class MergeEncoder(PieceEncoder):
    """Turns pieces into ids by applying a vocabulary's merges within each piece."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        tables: MergeTables,
        dtype: type[np.uint16 | np.uint32] | None = None,
    ) -> None:
        self._vocabulary, self._tables = vocabulary, tables
        self.dtype = dtype or id_dtype(vocabulary.size)
        self._scratch = _scratch_for(0)

    def encode(self, pieces: Pieces) -> IdRows:
        self._vocabulary.require_bytes(pieces.values[: pieces.offsets[-1]])
        return self.merged(pieces, self._tables)

    def encode_with_dropout(self, pieces: Pieces, dropout: Dropout, origins: Int64s) -> IdRows:
        self._vocabulary.require_bytes(pieces.values[: pieces.offsets[-1]])
        threshold, seed = math.ceil(dropout.probability * 2**32), np.uint64(dropout.seed)
        draws = Draws(threshold, int(seed.view(np.int64)), origins)
        return self.merged(pieces, self._tables_for_dropout, draws)

    def merged(
        self, pieces: Ragged[Integers, Integers], tables: MergeTables, draws: Draws = _NO_DRAWS
    ) -> IdRows:
        """Return a row of ids for each piece, whose symbols must be padded."""
        symbols, offsets = pieces
        if len(self._scratch.path) < (size := max(int(offsets[-1]), len(offsets))):
            self._scratch = _scratch_for(size + size // 2)
        ids, id_offsets = np.empty(offsets[-1], self.dtype), np.zeros(len(offsets), np.int64)
        encode_pieces(
            tables,
            read_only(symbols),
            offsets.astype(np.int64),
            draws,
            self._scratch,
            ids,
            id_offsets,
        )
        return Ragged(ids[: id_offsets[-1]], id_offsets)

    def likely_pieces(self) -> list[bytes]:
        """Return the earliest tokens, unless they are long. Most words of a text are among them."""
        vocabulary = self._vocabulary
        tokens = vocabulary.merged_bytes[:_MOST_SEEDS]
        return [
            t
            for t, i in zip(tokens, vocabulary.ids.tolist(), strict=False)
            if len(t) < CHUNK and i != ABSENT
        ]

    def text_encoder(self, table: ScanTable, seeds: PieceCache) -> TextEncoder:
        return _TextEncoder(self._vocabulary, self._tables, table, seeds).encode

    @cached_property
    def _tables_for_dropout(self) -> MergeTables:
        """Tables with which no merge is skipped, since dropout may pass over any of them."""
        never_whole = np.full_like(self._tables.first_split, self._vocabulary.first_merge)
        return self._tables._replace(first_split=never_whole)


class _TextEncoder:
    """Encodes one text after another, each by one call of a kernel, and remembers their pieces."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        merges: MergeTables,
        table: ScanTable,
        seeds: PieceCache,
    ) -> None:
        self._vocabulary, self._merges, self._table, self._seeds = vocabulary, merges, table, seeds
        known = np.flatnonzero(vocabulary.ids[:256] != ABSENT).tolist()
        self._known_bytes = bytes(known) if vocabulary.lacks_bytes else None
        self._cache, self._longest = seeds.copy(), 0
        self._make_room(1 << 10)

    def encode(self, text: bytes) -> Ids | None:
        """Return the ids of a text, or None if it is not UTF-8."""
        if self._known_bytes is not None and text.translate(None, self._known_bytes):
            self._vocabulary.require_bytes(np.frombuffer(text, np.uint8))
        while (n_ids := self._kernel(text)) < 0:
            if n_ids == INVALID:
                return None
            self._make_room(len(text))
        return (self._few_ids[n_ids] if n_ids < _FEW_IDS else self._ids[:n_ids]).copy()

    def _make_room(self, size: int) -> None:
        """Bundle new memory for a text of this size, and for the cache to grow."""
        self._kernel: Callable[[bytes], int] = lambda text: NO_ROOM  # in case this is interrupted
        if self._cache.table.n_bytes > self._cache.most_kept:
            self._cache = self._seeds.copy()
        self._longest = longest = max(self._longest, power_of_two(size))
        cache, n_known = self._cache, self._cache.table.n_bytes
        most_known = min(4 * n_known + longest, cache.most_kept)
        room = most_known - n_known + longest  # a byte makes at most one piece and one id
        cache.reserve(room, room, 1, room)
        self._ids = np.empty(longest + PADDING, cache.arrays.ids.dtype)
        self._few_ids = [self._ids[:n] for n in range(_FEW_IDS)]
        kit = TextKit(
            cutting=cut_kit(self._table, longest),
            cache=cache.arrays,
            known_text=read_only(cache.arrays.table.text),
            merges=self._merges,
            no_draws=_NO_DRAWS,
            scratch=_scratch_for(longest),
            ids=self._ids,
            longest=longest,
            most_known=most_known,
        )
        self._kernel = with_bundle(encode_text, kit, b"")


class WordMergeEncoder(PieceEncoder):
    """Encodes by word units: each piece becomes base tokens, and merges run along each text."""

    dtype = np.uint32
    needs_whole_texts = True

    def __init__(self, vocabulary: Vocabulary, tables: MergeTables) -> None:
        self._merger, self._n_words = MergeEncoder(vocabulary, tables), len(vocabulary.base_tokens)
        self._tables, self._has_merges = tables, len(vocabulary.merges) > 0
        text, offsets = ragged_of(list(vocabulary.base_tokens))
        self._words = PieceTable()  # in which the words get the first numbers
        self._words.add(Ragged(text, offsets.astype(np.uint32)))

    def encode(self, pieces: Pieces) -> IdRows:
        numbers, starts = self._words.add(pieces), pieces.offsets[:-1]
        is_word, lengths = numbers < self._n_words, np.diff(pieces.offsets)
        tokens = pieces.values[: pieces.offsets[-1]].astype(np.uint32)
        is_kept = np.repeat(~is_word, lengths)
        tokens[starts[is_word]], is_kept[starts] = 256 + numbers[is_word], True
        return Ragged(tokens[is_kept], offsets_of(np.where(is_word, 1, lengths)))

    def finish(self, texts: IdRows) -> IdRows:
        """Apply the merges along each whole text, given as base tokens, and return its ids."""
        if not self._has_merges:  # as when training starts
            return Ragged(texts.values.astype(self._merger.dtype, copy=False), texts.offsets)
        symbols = Ragged(padded(texts.values), texts.offsets)
        return self._merger.merged(symbols, self._tables)


def _scratch_for(size: int) -> Scratch:
    """Allocate the kernels' working memory for up to `size` pieces of `size` symbols in all.

    Little of this memory is ever touched, so its size costs nothing.
    """
    tokens, starts, sizes, order, path, span = (np.empty(size, np.uint32) for _ in range(6))
    cells, ranks, rows, chosen, sites, found = zeros((6, CELLS), np.uint32)
    states, tally = np.empty(CELLS, np.uint64), np.empty(LONGEST_RUN + 1, np.int64)
    runs = Runs(tokens, starts, sizes, np.empty(size, np.uint64), order)
    board = Board(
        cells, ranks, rows, chosen, sites, found, np.empty(CELLS, np.int64), states, tally
    )
    return Scratch(runs, board, path, span, np.empty(4 * size + 8, np.int64))
