"""Encode the blocks that one thread gets: scan them, and have the model encode their pieces."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import (
    IdRows,
    Ids,
    Int64s,
    PieceGroups,
    Pieces,
    Ragged,
    as_pieces,
    ragged_of,
)
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.pretokenization.scanner import Scanner
from bpe_fast.streaming.blocks import Block
from bpe_fast.streaming.piece_cache import PieceCache
from bpe_fast.streaming.piece_encoder import Dropout, PieceEncoder
from bpe_fast.streaming.special_tokens import NO_SPECIAL
from bpe_fast.streaming.texts import batch_of_one

_MOST_REMEMBERED = 1 << 26  # bytes of distinct pieces after which a thread starts a new table
_MOST_PARTS_A_BYTE = 4  # for a lone capital that gets two markers and a space


class Encoded(NamedTuple):
    """The next stretch of a stream of ids.

    Attributes:
        ids: The ids. They may begin or end in the middle of a text.
        text_ends: The positions in `ids` at which texts end.
    """

    ids: Ids
    text_ends: Int64s


class Job(NamedTuple):
    """What a worker needs of a tokenizer.

    Attributes:
        new_piece_encoder: Returns a new encoder of pieces, for one thread.
        pretokenizer: Cuts the text into pieces.
        special_ids: The id for each value in a block's `terminators`.
    """

    new_piece_encoder: Callable[[], PieceEncoder]
    pretokenizer: Pretokenizer
    special_ids: Int64s


class Worker(ABC):
    """Encodes the blocks that one thread gets."""

    def __init__(self, job: Job) -> None:
        self._pretokenizer, self._special_ids = job.pretokenizer, job.special_ids
        self._new_piece_encoder = job.new_piece_encoder
        self._scanner = Scanner(job.pretokenizer)

    def __call__(self, block: Block) -> Encoded:
        ids, offsets = self._encode(self._scanner.scan(block.parts), block.start)
        ends, is_special = offsets[1:][: len(block.terminators)], block.terminators != NO_SPECIAL
        if is_special.any():
            ids = np.insert(ids, ends[is_special], self._special_ids[block.terminators[is_special]])
            ends = (ends + np.cumsum(is_special))[~is_special]
        return Encoded(ids, ends)

    @abstractmethod
    def _encode(self, texts: PieceGroups, start: int) -> IdRows:
        """Return a row of ids for each part of a block, given the pattern's matches in each.

        The matches are not yet refined. `start` is how many bytes of plain text precede the block.
        """


class CachingWorker(Worker):
    """Encodes blocks by remembering each piece's ids, and copying them when the piece recurs."""

    def __init__(self, job: Job, seeds: PieceCache) -> None:
        """`seeds` is the cache that the worker copies, once it has enough text to gain by that."""
        super().__init__(job)
        self._seeds, self._piece_encoder = seeds, job.new_piece_encoder()
        self.cache, self._is_seeded = PieceCache(self._piece_encoder.dtype), False

    def encode_text(self, text: bytes) -> Ids:
        """Return the ids of one text. The worker may be kept for the next, so it remembers less."""
        if not self.cache.is_small:
            self._forget()
        try:
            return self(Block(batch_of_one(text), np.array([NO_SPECIAL]), 0)).ids
        except BaseException:
            self._forget()  # the cache may hold pieces whose ids were never stored
            raise

    def _forget(self) -> None:
        self._piece_encoder = self._new_piece_encoder()
        self.cache, self._is_seeded = self._seeds.copy(), True

    def _encode(self, texts: PieceGroups, start: int) -> IdRows:
        n_known, n_bytes = self.cache.table.n_bytes, texts.values.offsets[-1]
        wants_seeds = not self._is_seeded and n_known + n_bytes > self.cache.most_kept
        if wants_seeds or n_known > _MOST_REMEMBERED:
            self._forget()
        encode_new = partial(_encode_matches, self._pretokenizer, self._piece_encoder)
        return self._piece_encoder.finish(self.cache.encode(texts, encode_new))


def seeded_cache(job: Job) -> PieceCache:
    """Return a cache of the pieces that the model expects, so that no thread need encode those."""
    piece_encoder = job.new_piece_encoder()
    # A user's segmenter is asked only about words that the text has.
    likely = [] if job.pretokenizer.segmenter else piece_encoder.likely_pieces()
    pieces = as_pieces(ragged_of(likely))
    cache = PieceCache(piece_encoder.dtype)
    encode_new = partial(_encode_matches, job.pretokenizer, piece_encoder)
    cache.encode(Ragged(pieces, np.array([0, len(pieces.offsets) - 1])), encode_new)
    return cache


def _encode_matches(pretokenizer: Pretokenizer, encoder: PieceEncoder, matches: Pieces) -> IdRows:
    """Return a row of ids for each match of the pattern, after refining it."""
    if not pretokenizer.steps:
        return encoder.encode(matches)
    parts, groups = pretokenizer.refine(matches)
    ids, offsets = encoder.encode(parts)
    return Ragged(ids, offsets[groups])


class DropoutWorker(Worker):
    """Encodes blocks with BPE-dropout, so that every occurrence of a piece is encoded anew."""

    def __init__(self, job: Job, dropout: Dropout) -> None:
        super().__init__(job)
        self._piece_encoder, self._dropout = job.new_piece_encoder(), dropout

    def _encode(self, texts: PieceGroups, start: int) -> IdRows:
        parts, groups = self._pretokenizer.refine(texts.values)
        # A part's origin is unique: it adds the part's place in its piece to the piece's place.
        places = start + texts.values.offsets[:-1].astype(np.int64)
        origins = np.repeat(_MOST_PARTS_A_BYTE * places - groups[:-1], np.diff(groups))
        origins += np.arange(len(origins))
        ids, offsets = self._piece_encoder.encode_with_dropout(parts, self._dropout, origins)
        return Ragged(ids, offsets[groups[texts.offsets]])
