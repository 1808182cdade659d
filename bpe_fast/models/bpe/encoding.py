"""Encode pieces by a BPE vocabulary: this gives the kernels their memory and calls them."""

import math
from functools import cached_property
from itertools import compress

import numpy as np

from bpe_fast.arrays import (
    IdRows,
    Int64s,
    Integers,
    Pieces,
    Ragged,
    as_pieces,
    id_dtype,
    offsets_of,
    padded,
    ragged_of,
    read_only,
)
from bpe_fast.kernels.encoding.encode import NO_DRAWS, Draws, encode_pieces
from bpe_fast.kernels.encoding.merge_lookup import MergeTables
from bpe_fast.kernels.text.scan import ScanTable
from bpe_fast.kernels.vectors import CHUNK
from bpe_fast.models.bpe.one_call import OneCallEncoder
from bpe_fast.models.bpe.tables import scratch_for
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.models.units import ABSENT
from bpe_fast.streaming.piece_cache import PieceCache
from bpe_fast.streaming.piece_encoder import Dropout, PieceEncoder, TextEncoder
from bpe_fast.streaming.piece_table import PieceTable

_MOST_SEEDS = 1 << 16
_SPARE_SYMBOLS = 1 << 16  # so that the next block seldom needs new working memory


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
        self._scratch = scratch_for(0)

    def encode(self, pieces: Pieces) -> IdRows:
        self._vocabulary.require_bytes(pieces.values[: pieces.offsets[-1]])
        return self.merged(pieces, self._tables)

    def encode_with_dropout(self, pieces: Pieces, dropout: Dropout, origins: Int64s) -> IdRows:
        self._vocabulary.require_bytes(pieces.values[: pieces.offsets[-1]])
        threshold, seed = math.ceil(dropout.probability * 2**32), np.uint64(dropout.seed)
        draws = Draws(threshold, int(seed.view(np.int64)), origins)
        return self.merged(pieces, self._tables_for_dropout, draws)

    def merged(
        self, pieces: Ragged[Integers, Integers], tables: MergeTables, draws: Draws = NO_DRAWS
    ) -> IdRows:
        """Return a row of ids for each piece, whose symbols must be padded."""
        symbols, offsets = read_only(pieces.values), pieces.offsets.astype(np.int64)
        if len(self._scratch.path) < offsets[-1]:
            self._scratch = scratch_for(int(offsets[-1]) + _SPARE_SYMBOLS)
        ids, id_offsets = np.empty(offsets[-1], self.dtype), np.zeros(len(offsets), np.int64)
        encode_pieces(tables, symbols, offsets, draws, self._scratch, ids, id_offsets)
        return Ragged(ids[: id_offsets[-1]], id_offsets)

    def likely_pieces(self) -> list[bytes]:
        """Return the earliest tokens, unless they are long. Most words of a text are among them."""
        tokens = self._vocabulary.merged_bytes[:_MOST_SEEDS]
        present = compress(tokens, (self._vocabulary.ids != ABSENT).tolist())
        return [token for token in present if len(token) < CHUNK]

    def text_encoder(self, table: ScanTable, seeds: PieceCache) -> TextEncoder:
        return OneCallEncoder(self._vocabulary, self._tables, table, seeds).encode

    @cached_property
    def _tables_for_dropout(self) -> MergeTables:
        """Tables with which no merge is skipped, since dropout may pass over any of them.

        They say that the first merge can split any character, so only base tokens start whole.
        """
        never_whole = np.full_like(self._tables.first_split, self._vocabulary.first_merge)
        return self._tables._replace(first_split=never_whole)


class WordMergeEncoder(PieceEncoder):
    """Encodes by word units: each piece becomes base tokens, and merges run along each text."""

    dtype = np.uint32
    needs_whole_texts = True

    def __init__(self, vocabulary: Vocabulary, tables: MergeTables) -> None:
        self._merger, self._n_words = MergeEncoder(vocabulary, tables), len(vocabulary.base_tokens)
        self._tables, self._has_merges = tables, len(vocabulary.merges) > 0
        self._words = PieceTable()  # in which the words get the first numbers
        self._words.add(as_pieces(ragged_of(list(vocabulary.base_tokens))))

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
