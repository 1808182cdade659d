"""Keep the ids of the pieces that one thread has seen, so that each is encoded only once."""

from collections.abc import Callable

import numpy as np

from bpe_fast.arrays import PADDING, IdRows, PieceGroups, Pieces, Ragged, with_room
from bpe_fast.kernels.pieces.recall import IdCache, fill_holes, final_size, remember, write_draft
from bpe_fast.kernels.vectors import CHUNK
from bpe_fast.streaming.piece_table import PieceTable

_MOST_UNSEEDED = 1 << 12  # bytes of pieces, beyond which a copy of the seeds is worth its memory
_MOST_KEPT = 1 << 21  # bytes of pieces that a copy may gain, if it is to outlive a call
_LARGEST_KEPT_BLOCK = 1 << 21  # pieces


class PieceCache:
    """The ids of some distinct pieces. Once a method was interrupted, the cache is spoiled.

    Attributes:
        table: The pieces.
        arrays: The cache as kernels take it. `reserve` may replace it.
        most_kept: The bytes of pieces up to which it may outlive a call. That is very little unless
            it is a copy, so a thread that has much to encode soon takes a copy of the seeds.
    """

    def __init__(self, dtype: type[np.uint16 | np.uint32]) -> None:
        self.table, no_ids = PieceTable(), np.zeros(PADDING, dtype)
        self.most_kept = _MOST_UNSEEDED
        no_holes = np.zeros((0, 2), np.uint32)
        self.arrays = IdCache(self.table.arrays, no_ids, np.zeros(1, np.int64), no_ids, no_holes)

    @property
    def is_small(self) -> bool:
        """Whether it takes so little memory that it may be kept from one call to the next."""
        return (
            self.table.n_bytes <= self.most_kept and len(self.arrays.holes) <= _LARGEST_KEPT_BLOCK
        )

    def copy(self) -> "PieceCache":
        """Return another cache that starts out with the same pieces."""
        twin, size = PieceCache(self.arrays.ids.dtype.type), len(self.table)
        twin.table, twin.most_kept = self.table.copy(), self.table.n_bytes + _MOST_KEPT
        id_offsets = self.arrays.id_offsets[: size + 1].copy()
        ids = self.arrays.ids[: id_offsets[-1] + PADDING].copy()
        twin.arrays = twin.arrays._replace(table=twin.table.arrays, ids=ids, id_offsets=id_offsets)
        return twin

    def encode(self, texts: PieceGroups, encode_new: Callable[[Pieces], IdRows]) -> IdRows:
        """Return a row of ids for each text. `encode_new` gives those of the new pieces."""
        (text, offsets), groups, n_known = *texts, len(self.table)
        self.reserve(len(offsets) - 1, int(offsets[-1]), len(groups))
        n_holes = write_draft(self.arrays, text, offsets, groups)
        if len(self.table) > n_known:
            self._remember(n_known, encode_new(self.table.since(n_known)))
        ids = np.empty(final_size(self.arrays, n_holes) + PADDING, self.arrays.ids.dtype)
        id_offsets = np.empty_like(groups)
        fill_holes(self.arrays, n_holes, ids, id_offsets)
        return Ragged(ids[:-PADDING], id_offsets)

    def reserve(self, n_pieces: int, n_bytes: int, n_texts: int, n_ids: int = 0) -> None:
        """Make room for a block of so many pieces, bytes and texts, even if all its pieces are new.

        `n_ids` is for a kernel that stores the new pieces' ids itself: how many there may be.
        """
        self.table.reserve(n_pieces, n_bytes)
        old, size = self.arrays, len(self.table)
        n_known_ids = old.id_offsets[size]
        self.arrays = IdCache(
            table=self.table.arrays,
            ids=with_room(old.ids, n_known_ids + n_ids + PADDING, keep=n_known_ids),
            id_offsets=with_room(old.id_offsets, len(self.table.arrays.offsets), keep=size + 1),
            draft=with_room(old.draft, n_pieces * (CHUNK // old.ids.itemsize) + PADDING, keep=0),
            holes=with_room(old.holes, n_pieces + n_texts, keep=0),
        )

    def _remember(self, first: int, new: IdRows) -> None:
        """Store the ids of the pieces that are numbered from `first` on."""
        start = self.arrays.id_offsets[first]
        ids = with_room(self.arrays.ids, start + len(new.values) + PADDING, keep=start)
        ids[start : start + len(new.values)] = new.values
        self.arrays = self.arrays._replace(ids=ids)
        self.arrays.id_offsets[first : first + len(new.offsets)] = start + new.offsets
        remember(self.arrays, first, len(self.table))
