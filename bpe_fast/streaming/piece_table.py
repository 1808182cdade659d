"""A hash table of the distinct pieces of a text. Everything after the scan works on these alone."""

import numpy as np

from bpe_fast.arrays import (
    PADDING,
    Int64s,
    Pieces,
    Ragged,
    Strings,
    UInt32s,
    read_only,
    with_room,
    zeros,
)
from bpe_fast.kernels.pieces.intern import (
    BATCH,
    KEY_SHAPES,
    MASK,
    N_PIECES,
    PAYLOAD,
    ROW_WORDS,
    HashTable,
    count_pieces,
)
from bpe_fast.kernels.vectors import CHUNK

_FIRST_SLOTS = 1 << 10


class PieceTable:
    """Numbers and counts the distinct pieces that it is given, from 0, in the order that they come.

    Attributes:
        arrays: The table as kernels take it. `reserve` may replace it.
    """

    def __init__(self) -> None:
        self.arrays = HashTable(
            slots=np.zeros(_FIRST_SLOTS, np.uint32),
            rows=np.zeros(ROW_WORDS, np.int64),
            hashes=np.zeros(0, np.uint32),
            text=np.zeros(PADDING, np.uint8),
            offsets=np.zeros(1, np.int64),
            used=np.array([0, _FIRST_SLOTS - 1]),
            key_shapes=KEY_SHAPES,
            batch_keys=zeros(BATCH * CHUNK, np.uint8),
            batch_hashes=np.zeros(BATCH, np.uint32),
            batch_rows=np.zeros(BATCH, np.int64),
        )

    def __len__(self) -> int:
        return int(self.arrays.used[N_PIECES])

    @property
    def n_bytes(self) -> int:
        return int(self.arrays.offsets[len(self)])

    @property
    def pieces(self) -> Strings:
        """The distinct pieces, in the order of their numbers. Their bytes are padded."""
        return Ragged(self.arrays.text, self.arrays.offsets[: len(self) + 1])

    @property
    def counts(self) -> Int64s:
        """How often each piece was given to `add` or `count`."""
        return self.arrays.rows[ROW_WORDS + PAYLOAD :: ROW_WORDS][: len(self)]

    def add(self, pieces: Pieces) -> UInt32s:
        """Count the pieces, and return the number of each. Those not seen before get new ones."""
        return self._count(pieces, np.empty(len(pieces.offsets) - 1, np.uint32))

    def count(self, pieces: Pieces) -> None:
        """Do as `add` does, a little faster for not listing the numbers."""
        self._count(pieces, np.empty(0, np.uint32))

    def since(self, first: int) -> Pieces:
        """Return the pieces from number `first` on. Later additions leave them as they are."""
        text, offsets = self.pieces
        return Ragged(text[offsets[first] :], (offsets[first:] - offsets[first]).astype(np.uint32))

    def copy(self) -> "PieceTable":
        """Return another table with the same pieces and payloads."""
        twin, old = PieceTable(), self.arrays
        twin.reserve(len(self), self.n_bytes)
        new, size = twin.arrays, len(self)
        for target, source, length in (
            (new.slots, old.slots, old.used[MASK] + 1),
            (new.rows, old.rows, (size + 1) * ROW_WORDS),
            (new.hashes, old.hashes, size),
            (new.text, old.text, self.n_bytes),
            (new.offsets, old.offsets, size + 1),
            (new.used, old.used, len(old.used)),
        ):
            target[:length] = source[:length]
        return twin

    def reserve(self, n_pieces: int, n_bytes: int) -> None:
        """Make room for this many more pieces, which have this many bytes in all."""
        old, size = self.arrays, len(self)
        n_pieces, n_bytes = size + n_pieces + 1, self.n_bytes + n_bytes + PADDING
        if n_pieces > len(old.hashes):
            n_pieces *= 4  # pages that are never touched take no memory, and copying takes time
            self.arrays = old._replace(
                slots=with_room(old.slots, 4 * n_pieces, keep=old.used[MASK] + 1),
                rows=with_room(old.rows, n_pieces * ROW_WORDS, keep=(size + 1) * ROW_WORDS),
                hashes=with_room(old.hashes, n_pieces, keep=size)[:n_pieces],
                offsets=with_room(old.offsets, n_pieces, keep=size + 1),
            )
        if n_bytes > len(old.text):
            text = with_room(old.text, 4 * n_bytes, keep=self.n_bytes)
            self.arrays = self.arrays._replace(text=text)

    def _count(self, pieces: Pieces, numbers: UInt32s) -> UInt32s:
        text, offsets = pieces
        self.reserve(len(offsets) - 1, int(offsets[-1]))
        count_pieces(self.arrays, read_only(text), offsets, numbers)
        return numbers
