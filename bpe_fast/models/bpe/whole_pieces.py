"""Encode as `ignore_merges` asks: a piece that is a token gets its id, whatever the merges make."""

from collections.abc import Mapping

import numpy as np

from bpe_fast.arrays import (
    Counted,
    IdRows,
    Int64s,
    Pieces,
    Ragged,
    UInt8s,
    as_pieces,
    offsets_of,
    padded,
    ragged_of,
)
from bpe_fast.kernels.text.scan import ScanTable
from bpe_fast.streaming.piece_cache import PieceCache
from bpe_fast.streaming.piece_encoder import Dropout, PieceEncoder, TextEncoder
from bpe_fast.streaming.piece_table import PieceTable

NOT_WHOLE = -1


class WholeTokens:
    """The tokens that no merge makes, but that a whole piece may be. Threads may share them."""

    def __init__(self, ids: Mapping[bytes, int]) -> None:
        self.pieces = list(ids)
        self._tokens = as_pieces(ragged_of(self.pieces))
        self._ids = np.array([*ids.values(), NOT_WHOLE])

    def ids_of(self, pieces: Pieces) -> Int64s:
        """Return the id of each piece that is one of these tokens, and NOT_WHOLE for the others."""
        table = PieceTable()
        table.add(self._tokens)  # which so get the first numbers
        return self._ids.take(table.add(pieces), mode="clip")

    def without(self, pieces: Counted[UInt8s]) -> Counted[UInt8s]:
        """Return the counted pieces that are none of these tokens, and so need merges."""
        (text, offsets), lengths = pieces.rows, np.diff(pieces.rows.offsets)
        is_kept = self.ids_of(as_pieces(pieces.rows)) == NOT_WHOLE
        kept = padded(text[: offsets[-1]][np.repeat(is_kept, lengths)])
        return Counted(Ragged(kept, offsets_of(lengths[is_kept])), pieces.counts[is_kept])


class WholePieceEncoder(PieceEncoder):
    """Gives a piece that is one of some `WholeTokens` that id, and leaves the rest to `merger`."""

    def __init__(self, merger: PieceEncoder, tokens: WholeTokens) -> None:
        self._merger, self._tokens, self.dtype = merger, tokens, merger.dtype

    def encode(self, pieces: Pieces) -> IdRows:
        ids, offsets = merged = self._merger.encode(pieces)
        whole_ids = self._tokens.ids_of(pieces)
        is_whole, lengths, starts = whole_ids != NOT_WHOLE, np.diff(offsets), offsets[:-1]
        if not is_whole.any():
            return merged
        is_kept = np.repeat(~is_whole, lengths)
        ids[starts[is_whole]], is_kept[starts[is_whole]] = whole_ids[is_whole], True
        return Ragged(ids[: offsets[-1]][is_kept], offsets_of(np.where(is_whole, 1, lengths)))

    def encode_with_dropout(self, pieces: Pieces, dropout: Dropout, origins: Int64s) -> IdRows:
        """Use the merges alone, as Hugging Face's `tokenizers` does with dropout."""
        return self._merger.encode_with_dropout(pieces, dropout, origins)

    def likely_pieces(self) -> list[bytes]:
        return [*self._merger.likely_pieces(), *self._tokens.pieces]

    def text_encoder(self, table: ScanTable, seeds: PieceCache) -> TextEncoder | None:
        """Return the merger's, which finds every whole token among the seeds."""
        return self._merger.text_encoder(table, seeds)
