"""The distinct pieces of a text. Everything after the scan works on these alone."""

import numpy as np

from bpe_fast.buffers import power_of_two, with_room
from bpe_fast.kernels.intern import BATCH, Lookups, Pieces, fill_slots, intern
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import CHUNK, PADDING


class PieceTable:
    """Gives each distinct piece the next id. Piece i is `data[offsets[i] : offsets[i + 1]]`."""

    def __init__(self) -> None:
        self._size = 0
        self._arrays = Pieces(
            slots=np.zeros(1, np.uint32),
            keys=np.zeros(CHUNK, np.uint8),
            hashes=np.zeros(0, np.uint32),
            data=np.zeros(PADDING, np.uint8),
            offsets=np.zeros(1, np.int64),
        )
        self._batch = Lookups(np.zeros(BATCH * CHUNK, np.uint8), *np.zeros((2, BATCH), np.uint32))

    def __len__(self) -> int:
        return self._size

    @property
    def data(self) -> Array:
        return self._arrays.data

    @property
    def offsets(self) -> Array:
        return self._arrays.offsets[: self._size + 1]

    def add(self, data: Array, cuts: Array) -> Array:
        """The id of each piece `data[cuts[p] : cuts[p + 1]]`. `data` is padded."""
        ids = np.empty(len(cuts) - 1, np.uint32)
        self._reserve(self._size + len(ids), self.offsets[-1] + int(cuts[-1] - cuts[0]))
        self._size = intern(self._arrays, self._batch, self._size, data, cuts, ids)
        return ids

    def since(self, first_id: int) -> tuple[Array, Array]:
        """The pieces from an id on, as `add` takes them. Later additions leave them as they are."""
        start = self.offsets[first_id]
        return self.data[start:], (self.offsets[first_id:] - start).astype(np.uint32)

    def _reserve(self, n_pieces: int, n_bytes: int) -> None:
        old = self._arrays
        slots = old.slots
        if len(slots) < 2 * n_pieces:
            slots = np.zeros(power_of_two(2 * n_pieces), np.uint32)
            fill_slots(slots, old.hashes[: self._size])
        self._arrays = Pieces(
            slots=slots,
            keys=with_room(old.keys, (n_pieces + 1) * CHUNK, keep=(self._size + 1) * CHUNK),
            hashes=with_room(old.hashes, n_pieces, keep=self._size),
            data=with_room(old.data, n_bytes + PADDING, keep=self.offsets[-1]),
            offsets=with_room(old.offsets, n_pieces + 1, keep=self._size + 1),
        )
