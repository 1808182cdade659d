"""Encode pieces by a BPE vocabulary: this sets up the kernels' tables and calls them."""

import math
from collections.abc import Callable

import numpy as np

from bpe_fast.arrays import (
    PADDING,
    IdRows,
    Ids,
    Int64s,
    Pieces,
    Ragged,
    id_dtype,
    offsets_of,
    power_of_two,
    ragged_of,
)
from bpe_fast.kernels.encode import Scratch, drop_out_pieces, encode_pieces, encode_text, prepare
from bpe_fast.kernels.jit import direct
from bpe_fast.kernels.machine import unsigned
from bpe_fast.kernels.merge_lookup import LEFT, LENGTH, MERGED, RIGHT, MergeTables
from bpe_fast.kernels.scan import INVALID, ScanTable
from bpe_fast.kernels.trie import NO_TOKEN
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.streaming.piece_encoder import Dropout, PieceEncoder, TextEncoder
from bpe_fast.streaming.piece_table import PieceTable


def merge_tables(vocabulary: Vocabulary) -> MergeTables:
    """Build the tables in which the kernels look up tokens and merges. All threads share them."""
    n_base, n_tokens = vocabulary.first_merge, vocabulary.first_special
    by_number = vocabulary.unit.merges_cross_pieces  # as `WordMergeEncoder` presents its input
    spellings = ragged_of(vocabulary.numbers_as_bytes() if by_number else vocabulary.merged_bytes)
    lengths = np.diff(spellings.offsets)
    tokens = np.full((n_tokens, 4), NO_TOKEN, np.uint32)
    tokens[n_base:, [LEFT, RIGHT]], tokens[:, LENGTH] = vocabulary.merges, lengths
    pairs = np.zeros((power_of_two(2 * n_tokens), 2), np.int64)
    pairs[:, MERGED] = NO_TOKEN
    most_nodes = int(lengths[:n_base].sum() + lengths[vocabulary.merges[:, 1]].sum())
    tables = MergeTables(
        tokens=tokens,
        ids=vocabulary.unit.with_fallbacks(vocabulary.ids, vocabulary.special_tokens),
        pairs=pairs,
        maybe_merged=np.zeros(power_of_two(4 * n_tokens), np.uint8),
        trie=np.zeros(power_of_two(2 * most_nodes), np.uint64),
    )
    prepare(tables, *spellings, np.zeros(n_tokens, np.int64), n_base)
    return tables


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

    def encode(self, pieces: Pieces) -> IdRows:
        return self._run(encode_pieces, pieces)

    def encode_with_dropout(self, pieces: Pieces, dropout: Dropout, origins: Int64s) -> IdRows:
        threshold = math.ceil(dropout.probability * 2**32)
        return self._run(drop_out_pieces, pieces, threshold, unsigned(dropout.seed), origins)

    def _run(self, kernel: Callable[..., None], pieces: Pieces, *arguments: object) -> IdRows:
        text, offsets = pieces
        self._vocabulary.require_bytes(text[: offsets[-1]])
        scratch = _scratch_for(int(np.diff(offsets).max(initial=0)))
        ids, id_offsets = np.empty(offsets[-1], self.dtype), np.zeros(len(offsets), np.int64)
        kernel(self._tables, text, offsets, scratch, ids, id_offsets, *arguments)
        return Ragged(ids[: id_offsets[-1]], id_offsets)

    def text_encoder(self, table: ScanTable, longest: int) -> TextEncoder:
        tables, vocabulary, ids = self._tables, self._vocabulary, np.empty(longest, self.dtype)
        marks, offsets = np.empty(longest + PADDING, np.uint8), np.empty(longest + 1, np.uint32)
        working = _scratch_for(longest), marks, offsets, np.zeros(longest + 1, np.int64), ids
        kernel = direct(encode_text, table, tables, np.zeros(0, np.uint8), *working)

        def encode(text: bytes) -> Ids | None:
            array = np.frombuffer(bytearray(text), np.uint8)
            if vocabulary.lacks_bytes:
                vocabulary.require_bytes(array)
            n_ids = kernel(table, tables, array, *working)
            return None if n_ids == INVALID else ids[:n_ids].copy()

        return encode


class WordMergeEncoder(PieceEncoder):
    """Encodes by word units: each piece becomes base tokens, and merges run along each text."""

    dtype = np.uint32
    needs_whole_texts = True

    def __init__(self, vocabulary: Vocabulary, tables: MergeTables) -> None:
        self._merger, self._n_words = MergeEncoder(vocabulary, tables), len(vocabulary.base_tokens)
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
        """Apply the merges along each whole text, given as base tokens, and return its ids.

        The kernels read bytes, so each text is given to them as the bytes of its tokens' numbers.
        """
        offsets = (texts.offsets * texts.values.itemsize).astype(np.uint32)
        return self._merger.encode(Ragged(texts.values.view(np.uint8), offsets))


def _scratch_for(longest_piece: int) -> Scratch:
    """Allocate the encoding kernels' working memory for pieces of up to this many bytes.

    Little of this memory is ever touched, so its size costs nothing.
    """
    return Scratch(np.empty(longest_piece, np.uint32), np.empty(3 * longest_piece, np.int64))
