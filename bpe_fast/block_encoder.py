"""One thread's encoder for blocks of text."""

from typing import NamedTuple

import numpy as np

from bpe_fast.blocks import Block
from bpe_fast.buffers import with_room
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import PADDING
from bpe_fast.kernels.merge_lookup import MergeTables
from bpe_fast.parts import Refined
from bpe_fast.piece_encoder import Dropout, drop_out_all, encode_all
from bpe_fast.piece_table import PieceTable
from bpe_fast.pretokenizers import Pretokenizer
from bpe_fast.ragged import Ragged
from bpe_fast.refining import Step, refine
from bpe_fast.scanner import Scanned, Scanner
from bpe_fast.special_tokens import NO_SPECIAL
from bpe_fast.vocabulary import Vocabulary

_MOST_REMEMBERED = 1 << 26  # bytes of distinct pieces after which a thread starts a new table


class Encoded(NamedTuple):
    """The next stretch of ids, and the places in it at which texts end."""

    ids: Array
    text_ends: Array


class Plan(NamedTuple):
    """What all threads share."""

    vocabulary: Vocabulary
    merges: MergeTables
    cutter: Pretokenizer  # see `Options.cutter`
    steps: list[Step]


class BlockEncoder:
    """It remembers the ids of the pieces that it has met, and copies them when they come again."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._scanner = plan, Scanner(plan.cutter)
        self._joined: Array = np.empty(0, self._remembered_dtype)
        self._forget()

    @property
    def _remembered_dtype(self) -> type:
        return self._plan.vocabulary.dtype

    def _forget(self) -> None:
        self._pieces = PieceTable()
        self._known = Ragged(np.zeros(0, self._remembered_dtype), np.zeros(1, np.int64))

    def __call__(self, block: Block) -> Encoded:
        ids, ends = self._encode(self._scanner.scan(block.parts), block.start)
        ends, is_special = ends[: len(block.terminators)], block.terminators != NO_SPECIAL
        if is_special.any():
            special_ids = self._plan.vocabulary.special_ids[block.terminators[is_special]]
            ids = np.insert(ids, ends[is_special], special_ids)
            ends = (ends + np.cumsum(is_special))[~is_special]
        return Encoded(ids, ends)

    def _encode(self, scanned: Scanned, start: int) -> tuple[Array, Array]:
        """The ids, and where each text ends in them."""
        if self._pieces.offsets[-1] > _MOST_REMEMBERED:
            self._forget()
        n_known = len(self._pieces)
        piece_ids = self._pieces.add(scanned.data, scanned.cuts)
        if len(self._pieces) > n_known:
            parts = self._refine(*self._pieces.since(n_known))
            ids, bounds = self._ids_of(parts)
            self._remember(n_known, ids, bounds[parts.firsts])
        ids_a_byte = 4 if self._plan.steps else 1  # at most: a lone letter with both markers
        most = int(scanned.cuts[-1]) * ids_a_byte
        self._joined = with_room(self._joined, most, keep=0)
        ends = self._known.join(piece_ids, scanned.firsts[1:], self._joined)
        return self._joined[: ends[-1]].copy(), ends

    def _refine(self, data: Array, cuts: Array) -> Refined:
        parts = refine(self._plan.steps, data, cuts)
        self._plan.vocabulary.require_bytes(parts.data[: parts.cuts[-1]])
        return parts

    def _ids_of(self, parts: Refined) -> tuple[Array, Array]:
        return encode_all(self._plan.merges, parts.data, parts.cuts, self._remembered_dtype)

    def _remember(self, n_known: int, ids: Array, bounds: Array) -> None:
        values, offsets = self._known
        n_ids = offsets[n_known] // values.itemsize
        values = with_room(values, n_ids + len(ids) + PADDING, keep=n_ids)
        offsets = with_room(offsets, n_known + len(bounds), keep=n_known)
        values[n_ids : n_ids + len(ids)] = ids
        offsets[n_known : n_known + len(bounds)] = (n_ids + bounds) * values.itemsize
        self._known = Ragged(values, offsets)


class WordEncoder(BlockEncoder):
    """For word units: it remembers each piece's base tokens, and then merges along whole texts."""

    @property
    def _remembered_dtype(self) -> type:
        return np.uint32

    def _forget(self) -> None:
        super()._forget()
        words = Ragged.of(list(self._plan.vocabulary.units))
        self._words = PieceTable()  # so the units get the first ids
        self._words.add(words.values, words.offsets.astype(np.uint32))

    def _ids_of(self, parts: Refined) -> tuple[Array, Array]:
        words, starts = self._words.add(parts.data, parts.cuts), parts.cuts[:-1]
        is_unit, lengths = words < len(self._plan.vocabulary.units), np.diff(parts.cuts)
        tokens = parts.data[: parts.cuts[-1]].astype(np.uint32)
        is_kept = np.repeat(~is_unit, lengths)
        tokens[starts[is_unit]], is_kept[starts] = 256 + words[is_unit], True
        return tokens[is_kept], np.append(
            0, np.cumsum(np.where(is_unit, 1, lengths), dtype=np.int64)
        )

    def _encode(self, scanned: Scanned, start: int) -> tuple[Array, Array]:
        tokens, ends = super()._encode(scanned, start)
        cuts = (np.append(0, ends) * tokens.itemsize).astype(np.uint32)
        dtype = self._plan.vocabulary.dtype
        ids, bounds = encode_all(self._plan.merges, tokens.view(np.uint8), cuts, dtype)
        return ids, bounds[1:]


class DropoutEncoder(BlockEncoder):
    """Every occurrence of a piece is encoded anew."""

    def __init__(self, plan: Plan, dropout: Dropout) -> None:
        super().__init__(plan)
        self._dropout = dropout

    def _encode(self, scanned: Scanned, start: int) -> tuple[Array, Array]:
        data, cuts, firsts = self._refine(scanned.data, scanned.cuts)
        # A part's origin is 4 times its piece's place in the input, plus its own in the piece.
        origins = np.repeat(
            4 * (start + scanned.cuts[:-1].astype(np.int64)) - firsts[:-1], np.diff(firsts)
        )
        origins += np.arange(len(origins))
        merges, dtype = self._plan.merges, self._plan.vocabulary.dtype
        ids, bounds = drop_out_all(merges, data, cuts, dtype, self._dropout, origins)
        return ids, bounds[firsts[scanned.firsts[1:]]]
